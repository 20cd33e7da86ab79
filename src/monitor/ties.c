#include "monitor/ties.h"

#include <inttypes.h>
#include <mntent.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/path.h"
#include "base/socket.h"
#include "base/text.h"
#include "monitor/criu_images.h"
#include "monitor/kernel.h"
#include "monitor/record.h"

#define STAGE CRIU_FOLDER "/mounts"
#define CONNECTIONS_MAX 4096

DEFINE_CLEANUP(FILE *, fclose)

/* CRIU makes these anew, with the terminals and the shared memory that they hold. */
static bool is_crius_own(const char *target, const char *type)
{
	return text_equal(type, "proc") || text_equal(type, "devpts") || text_equal(target, "/dev/shm");
}

/* Lists, sorted and as a sandbox sees them, a process's mount points below the folder `root` ("" for its own). */
static int list_mounts(pid_t pid, const char *root, struct strings *targets, struct error *err)
{
	auto_free char *path = xasprintf("/proc/%d/mounts", pid);
	CLEANUP(fclosep) FILE *table = fopen(path, "re");
	static char line[4 * PATH_MAX];
	struct mntent entry;

	if (!table)
		return error_errno(err, "read %s", path);
	while (getmntent_r(table, &entry, line, sizeof(line))) {
		const char *target = text_after(entry.mnt_dir, root);

		if (target && target[0] == '/' && target[1] && !is_crius_own(target, entry.mnt_type))
			strings_add(targets, target);
	}
	strings_sort_unique(targets);
	return 0;
}

static char *describe_mounts(const struct strings *targets)
{
	auto_buffer text = {0};

	for (size_t i = 0; i < targets->count; i++) {
		text_add_url_encoded(&text, targets->items[i]);
		buffer_add_char(&text, ' ');
	}
	return buffer_take(&text);
}

static int note_mounts(struct criu *criu, const struct box *box, struct strings *record, struct error *err)
{
	auto_strings targets = {0};

	if (list_mounts(box->pid, "", &targets, err) < 0)
		return -1;
	for (size_t i = 0; i < targets.count; i++)
		criu_add(criu, "--external=mnt[%s]:m%zu", targets.items[i], i);

	auto_free char *description = describe_mounts(&targets);
	variables_set(record, "mounts", description);
	return 0;
}

/* Each gets a place of its own: within the new user namespace, none could be parted from those on top of it. */
static int stage_mount(const char *target, const char *place, struct error *err)
{
	auto_free char *source = xasprintf("%s%s", TREE_MOUNT_POINT, target);
	struct stat status;

	if (stat(source, &status) < 0 ||
	    (S_ISDIR(status.st_mode) ? mkdir(place, 0755) : mknod(place, S_IFREG | 0644, 0)) < 0 ||
	    mount(source, place, NULL, MS_BIND, NULL) < 0)
		return error_errno(err, "give CRIU the mount %s", *target ? target : "/");
	return 0;
}

int ties_replace_mounts(struct criu *criu, const struct strings *record, struct error *err)
{
	auto_free char *state = getcwd(NULL, 0);
	auto_strings targets = {0};

	if (!state)
		return error_errno(err, "find the state folder");

	auto_free char *root = path_join(state, TREE_MOUNT_POINT);
	if (list_mounts(getpid(), root, &targets, err) < 0)
		return -1;

	auto_free char *description = describe_mounts(&targets);
	if (!text_equal(description, record_text(record, "mounts")))
		return error_set(err, ERROR_UNSUPPORTED, "the host's kernel or mounts have changed since");
	if (folder_make(AT_FDCWD, STAGE, 0755, err) < 0 || stage_mount("", STAGE "/root", err) < 0)
		return -1;
	criu_add(criu, "--root=" STAGE "/root");
	for (size_t i = 0; i < targets.count; i++) {
		auto_free char *place = xasprintf(STAGE "/%zu", i);

		if (stage_mount(targets.items[i], place, err) < 0)
			return -1;
		criu_add(criu, "--external=mnt[m%zu]:%s", i, place);
	}
	return 0;
}

/* One of the guest's descriptors. */
struct held {
	const char *number;
	int copy;
	struct stat status;
};

typedef void held_visitor(void *context, const struct box *box, const struct held *held);

static void visit_held(const struct box *box, held_visitor *visit, void *context)
{
	auto_free char *path = xasprintf("/proc/%d/fd", box->pid);
	auto_strings numbers = {0};
	struct error ignored;

	folder_list(AT_FDCWD, path, &numbers, &ignored);
	for (size_t i = 0; i < numbers.count; i++) {
		long number = strtol(numbers.items[i], NULL, 10);
		auto_close int copy = kernel_copy_fd(box->handles.pidfd, (int)number);
		struct held held = {numbers.items[i], copy};

		if (copy >= 0 && fstat(copy, &held.status) == 0)
			visit(context, box, &held);
	}
}

/* What a listener accepts has its address too. */
static bool has_guests_address(int fd)
{
	struct sockaddr_un address = {0};

	return getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address) - 1}) == 0 &&
	       address.sun_family == AF_UNIX && text_after(address.sun_path, "/proc/self/fd/") &&
	       text_ends_with(address.sun_path, "/" BOX_SOCKET);
}

static void find_new_connection(void *found, const struct box *box, const struct held *held)
{
	if (!socket_option(held->copy, SO_ACCEPTCONN))
		*(bool *)found |= has_guests_address(held->copy);
	else if (socket_option(held->copy, SO_DOMAIN) == AF_UNIX)
		*(bool *)found |= poll(&(struct pollfd){held->copy, POLLIN}, 1, 0) > 0;
}

bool ties_have_new_connection(const struct box *box)
{
	bool found = false;

	visit_held(box, find_new_connection, &found);
	return found;
}

/* The descriptors of a launch that are cgroup files, by their names in the record. */
#define CGROUP_FILE_COUNT (LAUNCH_CGROUPS_MAX + 1)

static int *cgroup_file(struct launch *launch, int index, char name[32])
{
	snprintf(name, 32, "cgroup_file_%d", index);
	return index == 0 ? &launch->memory_events : &launch->workload[index - 1];
}

struct noting {
	struct criu *criu;
	struct strings *record;
	struct launch like_guests;
	struct strings connections;
};

static void note_socket(struct noting *noting, const struct held *held)
{
	auto_free char *key = xasprintf("socket:[%ju]", (uintmax_t)held->status.st_ino);

	if (has_guests_address(held->copy))
		variables_set(noting->record, "listener", key);
	else if (socket_option(held->copy, SO_PRIORITY) == LAUNCH_CONNECTION_MARK &&
	         noting->connections.count < CONNECTIONS_MAX)
		strings_add(&noting->connections, key);
	else
		return;
	criu_add(noting->criu, "--external=unix[%ju]", (uintmax_t)held->status.st_ino);
}

static uint64_t mount_id(const struct box *box, const struct held *held)
{
	auto_free char *folder = xasprintf("/proc/%d/fdinfo", box->pid);
	char text[256];
	const char *line = strstr(kernel_file_get(folder, held->number, text, sizeof(text)), "mnt_id:");

	return line ? strtoull(line + strlen("mnt_id:"), NULL, 10) : 0;
}

static void note_held(void *context, const struct box *box, const struct held *held)
{
	struct noting *noting = context;

	if (S_ISSOCK(held->status.st_mode))
		note_socket(noting, held);
	for (int i = 0; i < CGROUP_FILE_COUNT; i++) {
		struct stat status;
		char name[32];

		if (fstat(*cgroup_file(&noting->like_guests, i, name), &status) < 0 ||
		    status.st_dev != held->status.st_dev || status.st_ino != held->status.st_ino ||
		    variables_get(noting->record, name))
			continue;

		auto_free char *key = xasprintf("file[%" PRIx64 ":%jx]", mount_id(box, held), (uintmax_t)status.st_ino);
		/* By its whole key CRIU would open the file again, as the sandbox's root, who may not. It also knows it
		 * as a path, of which it cuts the first character, and by that it takes a descriptor as it is. */
		variables_set(noting->record, name, key + 1);
		criu_add(noting->criu, "--external=%s", key);
	}
}

static void noting_free(struct noting *noting)
{
	char name[32];

	for (int i = 0; i < CGROUP_FILE_COUNT; i++)
		close_fd(cgroup_file(&noting->like_guests, i, name));
	strings_free(&noting->connections);
}

int ties_note(struct criu *criu, const struct box *box, struct strings *record, struct error *err)
{
	CLEANUP(noting_free) struct noting noting = {criu, record, LAUNCH_NONE};

	if (note_mounts(criu, box, record, err) < 0 || cgroup_open_workload(&box->cgroup, &noting.like_guests, err) < 0)
		return -1;
	visit_held(box, note_held, &noting);
	strings_sort_unique(&noting.connections);

	auto_free char *connections = strings_join(&noting.connections, " ");
	variables_set(record, "connections", connections);
	return 0;
}

int ties_drop_closed(const char *images, struct strings *record, struct error *err)
{
	auto_strings noted = {0}, connected = {0}, kept = {0};

	strings_split(&noted, record_text(record, "connections"), " ");
	if (noted.count > 0 && criu_images_list_connected(images, &connected, err) < 0)
		return -1;
	for (size_t i = 0; i < noted.count; i++)
		if (strings_contain(&connected, noted.items[i]))
			strings_add(&kept, noted.items[i]);

	auto_free char *connections = strings_join(&kept, " ");
	variables_set(record, "connections", connections);
	return 0;
}

static int replace(struct criu *criu, int *fd, const char *key, struct error *err)
{
	if ((*fd >= 0) != (key != NULL))
		return error_set(err, ERROR_UNSUPPORTED, "the host's cgroups have changed since");
	if (key)
		criu_give(criu, take_fd(fd), key);
	return 0;
}

int ties_replace_descriptors(struct criu *criu, struct launch *launch, const struct strings *record, struct error *err)
{
	auto_strings connections = {0};

	for (int i = 0; i < CGROUP_FILE_COUNT; i++) {
		char name[32];
		int *fd = cgroup_file(launch, i, name);

		if (replace(criu, fd, variables_get(record, name), err) < 0)
			return -1;
	}
	strings_split(&connections, record_text(record, "connections"), " ");
	for (size_t i = 0; i < connections.count; i++) {
		int ends[2];

		if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
			return error_errno(err, "make a socket pair");
		close(ends[1]);
		criu_give(criu, ends[0], connections.items[i]);
	}
	return replace(criu, &launch->listener, variables_get(record, "listener"), err);
}
