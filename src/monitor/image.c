#include "monitor/image.h"

#include <fcntl.h>
#include <linux/loop.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "monitor/job.h"
#include "monitor/kernel.h"

#define BLOCK_SIZE 4096
#define ATTACH_ATTEMPTS 64
#define DETACH_TIME_MAX (2 * MINUTE_MS)
/* e2fsck's statuses up to this one mean that the file system is sound now. */
#define FSCK_REPAIRED 3

void blanks_free(struct blanks *blanks)
{
	for (size_t i = 0; i < ARRAY_SIZE(blanks->kept); i++)
		if (blanks->kept[i].size_mb)
			close(blanks->kept[i].fd);
}

static int open_free_device(char **path, struct error *err)
{
	auto_close int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
	int number = control < 0 ? -1 : ioctl(control, LOOP_CTL_GET_FREE);

	if (number < 0)
		return error_errno(err, "ask /dev/loop-control for a device");
	*path = xasprintf("/dev/loop%d", number);

	int device = open(*path, O_RDWR | O_CLOEXEC);
	return device < 0 ? error_errno(err, "open %s", *path) : device;
}

int image_probe(struct error *err)
{
	auto_free char *path = NULL;
	char map[128];

	if (!strstr(kernel_file_get("/proc/self", "uid_map", map, sizeof(map)), " 4294967295"))
		return error_set(err, ERROR_UNSUPPORTED, "only root can mount a disk image; run Cubby as root");
	if (!program_exists("mke2fs") || !program_exists("e2fsck"))
		return error_set(err, ERROR_UNSUPPORTED, "mke2fs is not installed; run \"apt-get install e2fsprogs\"");

	auto_close int device = open_free_device(&path, err);
	if (device < 0)
		return error_set(err, ERROR_UNSUPPORTED,
		                 "%s; run \"modprobe loop\", or give a container the host's /dev", err->message);
	return 0;
}

static int format_blank(uint32_t size_mb, struct error *err)
{
	auto_close int fd = memfd_create("blank", MFD_CLOEXEC);

	if (fd < 0 || ftruncate(fd, (off_t)(size_mb * MIB)) < 0)
		return error_errno(err, "make a blank disk");

	/* These features leave only a few blocks to be written, whatever the size. */
	auto_free char *path = xasprintf("/proc/%d/fd/%d", getpid(), fd);
	const char *features = "^has_journal,^resize_inode,sparse_super2,uninit_bg";
	const char *extended = "lazy_itable_init=1,nodiscard,num_backup_sb=0";
	const char *const argv[] = {"mke2fs", "-qF", "-text4", "-b4096", "-i8192", "-I256", "-m0",
	                            "-G1",    "-O",  features, "-E",     extended, path,    NULL};
	return program_run(argv, 0, err) < 0 ? -1 : take_fd(&fd);
}

int blanks_find(struct blanks *blanks, uint32_t size_mb, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(blanks->kept); i++)
		if (blanks->kept[i].size_mb == size_mb)
			return blanks->kept[i].fd;

	int fd = format_blank(size_mb, err);
	if (fd < 0)
		return -1;

	struct blank *oldest = &blanks->kept[blanks->next++ % ARRAY_SIZE(blanks->kept)];
	if (oldest->size_mb)
		close(oldest->fd);
	*oldest = (struct blank){size_mb, fd};
	return fd;
}

static int copy_used_blocks(int source, int target)
{
	static const char zeros[BLOCK_SIZE];
	char block[BLOCK_SIZE];

	for (off_t at = 0; (at = lseek(source, at, SEEK_DATA)) >= 0; at += BLOCK_SIZE) {
		if (pread(source, block, BLOCK_SIZE, at) != BLOCK_SIZE)
			return -1;
		if (memcmp(block, zeros, BLOCK_SIZE) != 0 && pwrite(target, block, BLOCK_SIZE, at) != BLOCK_SIZE)
			return -1;
	}
	return errno == ENXIO ? 0 : -1;
}

static int format(int blank, int target, struct error *err)
{
	return copy_used_blocks(blank, target) < 0 ? error_errno(err, "format a disk") : 0;
}

static int open_hole(const char *path, int flags, uint32_t size_mb, struct error *err)
{
	auto_close int fd = open(path, flags | O_RDWR | O_CLOEXEC, 0600);

	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || ftruncate(fd, (off_t)(size_mb * MIB)) < 0)
		return error_errno(err, "write %s", path);
	return take_fd(&fd);
}

int image_create(int blank, const char *path, uint32_t size_mb, struct error *err)
{
	auto_close int image = open_hole(path, O_CREAT | O_EXCL, size_mb, err);

	return image < 0 ? -1 : format(blank, image, err);
}

static int open_locked(const char *path, int64_t deadline, struct error *err)
{
	auto_close int fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return error_errno(err, "open %s", path);
	while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
		if (errno != EWOULDBLOCK || deadline_passed(deadline))
			return error_set(err, ERROR_UNAVAILABLE, "%s is still in use; try again", path);
		clock_sleep_ms(1);
	}
	return take_fd(&fd);
}

static int attach(int image, const char *path, char **device_path, struct error *err)
{
	struct loop_config config = {.fd = image, .block_size = BLOCK_SIZE, .info.lo_flags = LO_FLAGS_AUTOCLEAR};
	for (int attempt = 1;; attempt++) {
		auto_free char *name = NULL;
		auto_close int device = open_free_device(&name, err);

		if (device >= 0 && ioctl(device, LOOP_CONFIGURE, &config) == 0) {
			*device_path = take_ptr(name);
			return take_fd(&device);
		}
		if (device >= 0)
			error_fill_errno(err, "attach %s to %s", path, name);
		/* Someone else took the device first, or is still letting go of it. */
		if ((err->errnum != EBUSY && err->errnum != ENXIO) || attempt == ATTACH_ATTEMPTS)
			return -1;
		clock_sleep_ms(attempt / 4);
	}
}

int image_attach(const char *path, char **device_path, struct error *err)
{
	auto_close int image = open_locked(path, deadline_in(0), err);

	return image < 0 ? -1 : attach(image, path, device_path, err);
}

/* Attaching a file waits until it is on disk with all its folders. So it gets its name and its contents afterwards. */
int image_attach_new(int blank, const char *path, uint32_t size_mb, char **device_path, struct error *err)
{
	auto_free char *folder = path_parent(path);
	auto_close int image = open_hole(folder, O_TMPFILE, size_mb, err);

	if (image < 0)
		return image_create(blank, path, size_mb, err) < 0 ? -1 : image_attach(path, device_path, err);

	auto_free char *unnamed = xasprintf("/proc/self/fd/%d", image);
	auto_close int device = attach(image, path, device_path, err);
	if (device < 0)
		return -1;
	if (linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW) < 0)
		return error_errno(err, "write %s", path);
	return format(blank, device, err) < 0 ? -1 : take_fd(&device);
}

void image_go_direct(const char *path, int device)
{
	auto_close int image = open(path, O_RDONLY | O_CLOEXEC);

	/* A file system that has no direct I/O refuses, and the device stays as it is. */
	if (ioctl(device, LOOP_SET_DIRECT_IO, 1UL) == 0)
		posix_fadvise(image, 0, 0, POSIX_FADV_DONTNEED);
}

int image_await_idle(const char *path, struct error *err)
{
	auto_close int image = open_locked(path, deadline_in(DETACH_TIME_MAX), err);

	return image < 0 ? -1 : 0;
}

int image_check(const char *path, struct error *err)
{
	auto_close int image = open_locked(path, deadline_in(DETACH_TIME_MAX), err);

	/* e2fsck shares the lock, which so lasts as long as it does even if the monitor is killed. */
	if (image < 0 || fcntl(image, F_SETFD, 0) < 0)
		return -1;
	return program_run((const char *const[]){"e2fsck", "-fy", path, NULL}, FSCK_REPAIRED, err);
}
