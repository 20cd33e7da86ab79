#include "monitor/lifecycle.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/file.h"
#include "base/io.h"
#include "base/log.h"
#include "base/random.h"
#include "base/thread.h"
#include "monitor/checkpoint.h"
#include "monitor/hand_back.h"
#include "monitor/image.h"
#include "monitor/kernel.h"
#include "monitor/processes.h"
#include "monitor/rootfs.h"
#include "monitor/ties.h"
#include "monitor/tree.h"

#define FREEZE_TIME_MAX (20 * SECOND_MS)
#define GOOD_MOMENT_WAIT_MAX 512
#define EXIT_TIME_MAX (2 * MINUTE_MS)
#define SWEEP_HELPERS_MAX 31
#define TREES_PER_HELPER 4

static bool has_freezer(const struct box *box)
{
	return box->cgroup.folders[CONTROLLER_FREEZER] != NULL;
}

static int sync_path(const char *path, int (*sync_how)(int), struct error *err)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 || sync_how(fd) < 0 ? error_errno(err, "write %s to disk", path) : 0;
}

/* An image is one file to sync. A folder's files can only be synced together with all of the host's. */
static int sync_files(const struct box *box, struct error *err)
{
	static const char *const image_and_way[] = {BOX_IMAGE, BOX_SPEC, "", ".."};

	if (!box->has_image)
		return sync_path(box_path(box, "").text, syncfs, err);
	for (size_t i = 0; i < ARRAY_SIZE(image_and_way); i++)
		if (sync_path(box_path(box, image_and_way[i]).text, fsync, err) < 0)
			return -1;
	return 0;
}

static int flush_to_image(const struct box *box, struct error *err)
{
	auto_close int root = box_open_tree(box, err);

	if (root < 0)
		return -1;
	return syncfs(root) < 0 ? error_errno(err, "write the sandbox's files to its disk") : 0;
}

/* CRIU cannot save a guest that holds a new connection, nor a parent that is in vfork(). Both pass in a moment. */
static int freeze_at_good_moment(const struct box *box, int64_t deadline, struct error *err)
{
	for (int64_t wait_ms = 1;; wait_ms *= 2) {
		if (cgroup_freeze(&box->cgroup, deadline, err) < 0)
			return -1;
		if (wait_ms > GOOD_MOMENT_WAIT_MAX || !(ties_have_new_connection(box) || processes_any_in_vfork(box)))
			return 0;
		if (cgroup_thaw(&box->cgroup, err) < 0)
			return -1;
		clock_sleep_ms(wait_ms);
	}
}

int lifecycle_hold(const struct box *box, struct error *err)
{
	int64_t deadline = deadline_in(FREEZE_TIME_MAX);
	bool is_new = !box_has(box, BOX_FROZEN);

	if (file_write(AT_FDCWD, box_path(box, BOX_FROZEN).text, "", 0, 0600, err) < 0)
		return -1;
	if (is_new && box->is_savable)
		return freeze_at_good_moment(box, deadline, err);
	return has_freezer(box) ? cgroup_freeze(&box->cgroup, deadline, err) : processes_stop(box, deadline, err);
}

static int freeze_and_sync(const struct box *box, struct error *err)
{
	if (lifecycle_hold(box, err) < 0 || (box->has_image && flush_to_image(box, err) < 0))
		return -1;
	hand_back_files(box);
	return sync_files(box, err);
}

int lifecycle_freeze(const struct box *box, struct error *err)
{
	struct error ignored;

	if (freeze_and_sync(box, err) == 0)
		return 0;
	lifecycle_thaw(box, &ignored);
	return error_wrap(err, "freeze sandbox %s", box->id);
}

int lifecycle_thaw(const struct box *box, struct error *err)
{
	if (!box_has(box, BOX_FROZEN))
		return 0;
	if (checkpoint_drop(box, err) < 0)
		return -1;
	if ((has_freezer(box) ? cgroup_thaw(&box->cgroup, err) : processes_continue(box, err)) < 0)
		return error_wrap(err, "thaw sandbox %s", box->id);
	unlink(box_path(box, BOX_FROZEN).text);
	return 0;
}

/* When PID 1 dies, the kernel kills the rest, and waits for them. In v1, a frozen process dies only once thawed. */
static int kill_processes(const struct box *box, struct error *err)
{
	struct error ignored;

	if (!box_is_live(box))
		return 0;
	if (kernel_signal(box->handles.pidfd, SIGKILL) < 0 && errno != ESRCH)
		return error_errno(err, "kill the guest");
	if (has_freezer(box) && box_has(box, BOX_FROZEN))
		cgroup_thaw(&box->cgroup, &ignored);
	return 0;
}

static int end_processes(const struct box *box, struct error *err)
{
	if (kill_processes(box, err) < 0)
		return -1;
	return box_is_live(box) ? io_wait(box->handles.pidfd, POLLIN, deadline_in(EXIT_TIME_MAX), err) : 0;
}

int lifecycle_end(const struct box *box, struct error *err)
{
	static const char *const leftovers[] = {BOX_SOCKET, BOX_FROZEN, BOX_GUEST, BOX_OWNERS, BOX_RUN};

	if (end_processes(box, err) < 0 || cgroup_remove(&box->cgroup, err) < 0)
		return error_wrap(err, "end sandbox %s", box->id);
	hand_back_files(box);
	for (size_t i = 0; i < ARRAY_SIZE(leftovers); i++)
		unlink(box_path(box, leftovers[i]).text);
	return 0;
}

int lifecycle_stop(const struct box *box, struct error *err)
{
	if (lifecycle_end(box, err) < 0 || (box->has_image && image_await_idle(box_path(box, BOX_IMAGE).text, err) < 0))
		return -1;
	return sync_files(box, err);
}

int lifecycle_check(const struct box *box, struct error *err)
{
	if (lifecycle_end(box, err) < 0)
		return -1;
	if ((box->has_image ? image_check(box_path(box, BOX_IMAGE).text, err) : rootfs_clear_scratch(box, err)) < 0)
		return error_wrap(err, "check the disk of sandbox %s", box->id);
	return 0;
}

int lifecycle_condemn(const struct box *box, struct error *err)
{
	unlink(box_path(box, BOX_SPEC).text);
	return kill_processes(box, err);
}

int lifecycle_discard(const struct box *box, struct error *err)
{
	unlink(box_path(box, BOX_SPEC).text);
	return lifecycle_end(box, err) < 0 ? -1 : trash_put(box_path(box, "").text, err);
}

int trash_put(const char *path, struct error *err)
{
	char name[33];

	random_hex(name, sizeof(name));

	auto_free char *target = xasprintf("%s/%s", TRASH_FOLDER, name);
	return rename(path, target) < 0 && errno != ENOENT ? error_errno(err, "discard %s", path) : 0;
}

struct sweep {
	struct strings names;
	atomic_size_t next;
};

static void *sweep_on(void *shared)
{
	struct sweep *sweep = shared;
	struct error err;

	for (size_t i; (i = sweep->next++) < sweep->names.count;)
		if (tree_remove(sweep->names.items[i], &err) < 0)
			log_warn("empty %s: %s", TRASH_FOLDER, err.message);
	return NULL;
}

/* A disk that discards makes each removal wait several times, and one thread alone would fall behind the kills. */
int trash_empty(struct error *err)
{
	struct sweep sweep = {0};
	pthread_t helpers[SWEEP_HELPERS_MAX];
	size_t count = 0;

	if (chroot(TRASH_FOLDER) < 0 || chdir("/") < 0)
		return error_errno(err, "enter %s", TRASH_FOLDER);

	int result = folder_list(AT_FDCWD, ".", &sweep.names, err);
	size_t wanted = result < 0 ? 0 : MIN(sweep.names.count / TREES_PER_HELPER, ARRAY_SIZE(helpers));
	while (count < wanted && thread_start(&helpers[count], sweep_on, &sweep, err) == 0)
		count++;
	sweep_on(&sweep);
	while (count > 0)
		pthread_join(helpers[--count], NULL);
	strings_free(&sweep.names);
	return result;
}
