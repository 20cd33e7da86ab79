#include "monitor/disk.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mount.h>

#include "monitor/image.h"
#include "monitor/kernel.h"
#include "monitor/lifecycle.h"

int disk_note_device(const struct box *box, const char *device, struct error *err)
{
	unlink(box_path(box, BOX_DEVICE).text);
	return symlink(device, box_path(box, BOX_DEVICE).text) < 0 ? error_errno(err, "note the disk's device") : 0;
}

int disk_mount(const char *device, struct error *err)
{
	if (mount(device, IMAGE_MOUNT_POINT, "ext4", MS_NODEV | MS_NOATIME, IMAGE_MOUNT_OPTIONS) < 0)
		return error_errno(err, "mount the sandbox's disk");
	return 0;
}

static int reach_stopped(const struct box *box, struct error *err)
{
	auto_free char *path = NULL;

	if (lifecycle_check(box, err) < 0)
		return -1;

	auto_close int device = image_attach(box_path(box, BOX_IMAGE).text, &path, err);
	return device < 0 ? -1 : disk_mount(path, err);
}

/* If the guest still lives, the device is its own, and being open it stays so. */
static int open_own_device(const struct box *box)
{
	auto_close int device = open(box_path(box, BOX_DEVICE).text, O_RDONLY | O_CLOEXEC);

	return kernel_process_ended(box->handles.pidfd) ? -1 : take_fd(&device);
}

void disk_go_direct(const struct box *box)
{
	auto_close int device = open_own_device(box);

	if (device >= 0)
		image_go_direct(box_path(box, BOX_IMAGE).text, device);
}

static int reach_live(const struct box *box, struct error *err)
{
	auto_close int device = open_own_device(box);

	if (device < 0)
		return error_set(err, ERROR_CONFLICT, "sandbox %s has just ended; try again", box->id);
	return disk_mount(box_path(box, BOX_DEVICE).text, err);
}

int disk_reach(const struct box *box, struct error *err)
{
	if (!box->has_image)
		return 0;
	return box_is_live(box) ? reach_live(box, err) : reach_stopped(box, err);
}
