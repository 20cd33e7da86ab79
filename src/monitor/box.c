#include "monitor/box.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/text.h"
#include "monitor/gvisor.h"
#include "monitor/kernel.h"
#include "monitor/processes.h"
#include "monitor/record.h"

struct box_path box_path(const struct box *box, const char *name)
{
	struct box_path path;

	snprintf(path.text, sizeof(path.text), "%s/%s/%s", BOXES_FOLDER, box->id, name);
	return path;
}

struct box_path box_disk_path(const struct box *box, const char *name)
{
	struct box_path path;

	if (box->has_image)
		snprintf(path.text, sizeof(path.text), IMAGE_MOUNT_POINT "/%s", name);
	else
		snprintf(path.text, sizeof(path.text), BOXES_FOLDER "/%s/" BOX_DISK "/%s", box->id, name);
	return path;
}

bool box_has(const struct box *box, const char *name)
{
	return access(box_path(box, name).text, F_OK) == 0;
}

struct box *box_new(const char *id)
{
	struct box *box = xnew(struct box);

	list_init(&box->link);
	list_init(&box->in_bucket);
	text_copy(box->id, sizeof(box->id), id);
	box->handles = MONITOR_HANDLES_NONE;
	return box;
}

void box_free(struct box *box)
{
	list_remove(&box->link);
	list_remove(&box->in_bucket);
	monitor_spec_free(&box->spec);
	monitor_handles_close(&box->handles);
	cgroup_free(&box->cgroup);
	free(box->host_layer);
	free(box);
}

static const char *host_boot_id(void)
{
	static char id[64];

	return *id ? id : text_trim(kernel_file_get("/proc/sys/kernel/random", "boot_id", id, sizeof(id)));
}

/* With the host's boot, this tells a process from any later one of the same PID. */
static uint64_t start_time(pid_t pid)
{
	auto_free char *path = xasprintf("/proc/%d", pid);
	auto_close int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct process_status status;

	return process_read_status(folder, &status) ? status.start_ticks : 0;
}

/* A share is "KIND SOURCE PATH". Names may hold any byte, so they are percent-encoded. */
static void save_shares(const struct shares *shares, struct strings *record)
{
	auto_buffer user = {0};
	auto_buffer list = {0};

	for (size_t i = 0; i < shares->count; i++) {
		buffer_printf(&list, "%s%u ", i > 0 ? " " : "", shares->items[i].kind);
		text_add_url_encoded(&list, shares->items[i].source);
		buffer_add_char(&list, ' ');
		text_add_url_encoded(&list, shares->items[i].path);
	}
	text_add_url_encoded(&user, shares->user ? shares->user : "");
	variables_set(record, "user", buffer_text(&user));
	variables_set(record, "shares", buffer_text(&list));
}

static char *decode(const char *text)
{
	char *decoded = text_url_decode(text, strlen(text), false);

	return decoded ? decoded : xstrdup("");
}

static void load_shares(struct shares *shares, const struct strings *record)
{
	auto_strings words = {0};

	shares->user = decode(record_text(record, "user"));
	strings_split(&words, record_text(record, "shares"), " ");
	for (size_t i = 0; i + 2 < words.count; i += 3) {
		auto_free char *source = decode(words.items[i + 1]), *path = decode(words.items[i + 2]);

		shares_add(shares, strtoul(words.items[i], NULL, 10), source, path);
	}
}

int box_save_spec(const struct box *box, struct error *err)
{
	auto_free char *layers = strings_join(&box->spec.layers, " ");
	auto_strings record = {0};

	variables_set(&record, "layers", layers);
	record_set_number(&record, "memory_mb", box->spec.limits.memory_mb);
	record_set_number(&record, "cpu_count", box->spec.limits.cpu_count);
	record_set_number(&record, "disk_mb", box->spec.limits.disk_mb);
	record_set_number(&record, "process_count", box->spec.limits.process_count);
	save_shares(&box->spec.shares, &record);
	return (box_has(box, BOX_SPEC) ? record_replace : record_write)(box_path(box, BOX_SPEC).text, &record, err);
}

static int load_spec(struct box *box, struct error *err)
{
	auto_strings record = {0};

	if (record_read(box_path(box, BOX_SPEC).text, &record, err) < 0)
		return -1;
	strings_split(&box->spec.layers, record_text(&record, "layers"), " ");
	box->spec.limits = (struct monitor_limits){
		.memory_mb = record_number(&record, "memory_mb"),
		.cpu_count = record_number(&record, "cpu_count"),
		.disk_mb = record_number(&record, "disk_mb"),
		.process_count = record_number(&record, "process_count"),
	};
	load_shares(&box->spec.shares, &record);
	return monitor_spec_check(&box->spec, err);
}

int box_save_run(const struct box *box, struct error *err)
{
	auto_strings record = {0};

	variables_set(&record, "boot", host_boot_id());
	record_set_number(&record, "owner", box->owner);
	record_set_number(&record, "gvisor", box->on_gvisor);
	record_set_number(&record, "savable", box->is_savable);
	if (box->host_layer)
		variables_set(&record, "host_layer", box->host_layer);
	cgroup_save(&box->cgroup, &record);
	return record_write(box_path(box, BOX_RUN).text, &record, err);
}

static bool load_run(struct box *box)
{
	auto_strings record = {0};
	struct error ignored;

	if (record_read(box_path(box, BOX_RUN).text, &record, &ignored) < 0 ||
	    !text_equal(record_text(&record, "boot"), host_boot_id()))
		return false;
	box->owner = record_number(&record, "owner");
	box->on_gvisor = record_number(&record, "gvisor");
	box->is_savable = record_number(&record, "savable");
	box->host_layer = xstrdup_or_null(variables_get(&record, "host_layer"));
	cgroup_load(&box->cgroup, &record);
	return true;
}

int box_save_guest(const struct box *box, struct error *err)
{
	auto_strings record = {0};

	record_set_number(&record, "pid", box->pid);
	record_set_number(&record, "start", start_time(box->pid));
	return record_write(box_path(box, BOX_GUEST).text, &record, err);
}

static int adopt_guest(struct box *box, struct error *err)
{
	auto_strings record = {0};

	if (record_read(box_path(box, BOX_GUEST).text, &record, err) < 0)
		return err->kind == ERROR_NOT_FOUND ? 0 : -1;

	/* The pidfd comes first, so that the process that is checked is the one that it names. */
	pid_t pid = (pid_t)record_number(&record, "pid");
	auto_close int pidfd = kernel_pidfd_open(pid);
	if (pidfd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
		return error_errno(err, "take hold of process %d", pid);
	if (pidfd < 0 || start_time(pid) != record_number(&record, "start") || kernel_process_ended(pidfd))
		return 0;
	box->pid = pid;
	box->handles.pidfd = take_fd(&pidfd);
	box->handles.guest_socket = open(box_path(box, BOX_SOCKET).text, O_PATH | O_CLOEXEC);
	return 0;
}

int box_adopt(struct box *box, struct error *err)
{
	free(take_ptr(box->host_layer));
	cgroup_free(&box->cgroup);
	return load_run(box) ? adopt_guest(box, err) : 0;
}

struct box *box_load(const char *id, struct error *err)
{
	CLEANUP(box_freep) struct box *box = box_new(id);

	if (load_spec(box, err) < 0) {
		if (err->kind != ERROR_NOT_FOUND)
			return NULL;
		unlink(box_path(box, BOX_SPEC).text);
	}
	box->has_image = box_has(box, BOX_IMAGE);
	return box_adopt(box, err) < 0 ? NULL : take_ptr(box);
}

bool box_is_wanted(const struct box *box)
{
	return box->is_being_made || box_has(box, BOX_SPEC);
}

enum monitor_state box_state(const struct box *box)
{
	if (!box_is_live(box) || kernel_process_ended(box->handles.pidfd))
		return MONITOR_STOPPED;
	return box_has(box, BOX_FROZEN) ? MONITOR_FROZEN : MONITOR_RUNNING;
}

int box_open_inside(const struct box *box, const char *name, struct error *err)
{
	auto_free char *path = xasprintf("/proc/%d/root/%s", box->pid, name);
	auto_close int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	/* The PID is the guest's only as long as that lives. */
	if (fd < 0 || !box_is_live(box) || kernel_process_ended(box->handles.pidfd))
		return error_set(err, ERROR_CONFLICT, "sandbox %s has ended", box->id);
	return take_fd(&fd);
}

int box_open_mounts(const struct box *box)
{
	auto_free char *path = xasprintf("/proc/%d/ns/mnt", box->pid);
	auto_close int fd = box_is_live(box) ? open(path, O_RDONLY | O_CLOEXEC) : -1;

	return fd < 0 || kernel_process_ended(box->handles.pidfd) ? -1 : take_fd(&fd);
}

int box_open_tree(const struct box *box, struct error *err)
{
	return box_open_inside(box, box->on_gvisor ? GVISOR_TREE : ".", err);
}
