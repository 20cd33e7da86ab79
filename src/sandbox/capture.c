#include "sandbox/capture.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "sandbox/memory_saver.h"
#include "sandbox/monitor_memory.h"
#include "sandbox/mounts.h"
#include "sandbox/private.h"
#include "wire/guest_kernel.h"

void capture_free(struct capture *capture)
{
	strings_free(&capture->layers);
	*capture = (struct capture){0};
}

static int refuse_without_memory(const struct capture *capture, struct error *err)
{
	return error_set(err, ERROR_INVALID,
	                 "cannot honour \"memory\": true (leave it out for a copy of the files alone): %s",
	                 capture->lack.message);
}

/* New traffic waits, as CRIU cannot save a connection that the guest has not taken up yet. */
static int copy_with_memory(struct sandbox *box, const char *layer, bool lasting, struct capture *capture,
                            struct error *err)
{
	struct monitor_link *monitor = box->manager->config.monitor;
	bool was_reachable = sandbox_is_reachable(box);
	struct error lesser;

	sandbox_hold_traffic(box);

	int result = monitor_commit(monitor, sandbox_id(box), layer, false, &capture->layers, err);
	capture->has_memory =
		result == 0 && monitor_save_memory(monitor, sandbox_id(box), layer, lasting, &capture->lack) == 0;
	/* If this fails, the next traffic tries again. */
	if (!box->status.paused && monitor_thaw(monitor, sandbox_id(box), &lesser) == 0 && was_reachable)
		sandbox_admit_traffic(box);
	return result;
}

static int copy_files(struct sandbox *box, const char *layer, struct capture *capture, struct error *err)
{
	struct monitor_link *monitor = box->manager->config.monitor;
	struct error lesser;

	if (monitor_commit(monitor, sandbox_id(box), layer, !box->status.paused, &capture->layers, err) == 0)
		return 0;
	/* A monitor that died in the middle has left it frozen. */
	if (!box->status.paused)
		monitor_thaw(monitor, sandbox_id(box), &lesser);
	return -1;
}

int sandbox_capture(struct sandbox *box, const char *layer, enum memory_wish wish, bool lasting,
                    struct capture *capture, struct error *err)
{
	bool with_memory = wish != MEMORY_UNWANTED && manager_check_memory(box->manager, &capture->lack) == 0;

	if (wish == MEMORY_REQUIRED && !with_memory)
		return refuse_without_memory(capture, err);
	lock_scope(&box->change);
	if (box->gone)
		return sandbox_not_found(sandbox_id(box), err);
	if (roaming_fetch(box, err) < 0)
		return -1;
	if ((with_memory ? copy_with_memory(box, layer, lasting, capture, err) : copy_files(box, layer, capture, err)) <
	    0)
		return error_wrap(err, "copy sandbox %s", sandbox_id(box));
	if (capture->has_memory)
		capture->lack = (struct error){0};
	else if (with_memory)
		sandbox_log(box, LOG_LEVEL_WARN, "sandbox", "Its processes could not be saved: %s",
		            capture->lack.message);
	return wish == MEMORY_REQUIRED && !capture->has_memory ? refuse_without_memory(capture, err) : 0;
}

void capture_drop_memory(struct manager *manager, const struct capture *capture)
{
	struct error err;

	if (capture->has_memory &&
	    monitor_remove_memory(manager->config.monitor, capture->layers.items[capture->layers.count - 1], &err) < 0)
		log_warn("remove saved processes: %s", err.message);
}

/* A host that cannot enforce a limit refuses an order that names it. */
static void leave_open_if_standard(int64_t *limit, struct allowance allowance)
{
	if (*limit == MIN(allowance.standard, allowance.max))
		*limit = 0;
}

void sandbox_order_copy(struct sandbox *box, const struct capture *capture, struct sandbox_order *order,
                        struct policy *policy)
{
	const struct manager_config *config = &box->manager->config;
	struct sandbox_settings *settings = &order->record.settings;

	text_copy(order->record.owner, sizeof(order->record.owner), box->record.owner);
	sandbox_settings_copy(settings, &box->record.settings);
	strings_free(&settings->layers);
	strings_add_all(&settings->layers, &capture->layers);
	leave_open_if_standard(&settings->memory_mb, config->memory_mb);
	leave_open_if_standard(&settings->cpu_count, config->cpu_count);
	leave_open_if_standard(&settings->disk_mb, config->disk_mb);
	leave_open_if_standard(&settings->max_processes, config->processes);
	order->is_copy = true;
	order->has_memory = capture->has_memory;
	order->policy = policy;

	lock_scope(&box->lock);
	policy_copy(policy, &box->policy);
	order->auto_pause = box->status.auto_pause;
	order->retention_s = box->status.retention_s;
}

/* Whether Cubby may have made the folder, on the way to one of its files or as a place to mount something. */
static bool is_own_folder(const char *folder, const struct gateway_file *files, const struct sandbox_settings *settings)
{
	struct mount mount;

	for (size_t i = 0; mounts_get(settings, i, &mount); i++)
		if (mount.mode != MOUNT_COPY && path_is_within(mount.path, folder))
			return true;
	for (const struct gateway_file *file = files; file->path; file++)
		if (path_is_within(file->path, folder))
			return true;
	return path_is_within(GUEST_KERNEL_DRIVERS, folder);
}

/* From the end, so that it is known of each folder whether anything in it stays. */
static void drop_own_files(struct changes *changes, const struct gateway_file *files,
                           const struct sandbox_settings *settings)
{
	struct change *end = changes->items + changes->count, *kept = end;

	for (size_t i = changes->count; i > 0; i--) {
		const struct change *change = &changes->items[i - 1];
		bool is_bare_folder = !change->before.mode && S_ISDIR(change->after.mode) &&
		                      (kept == end || !path_is_within(kept->path, change->path));

		if (!path_is_within(change->path, GUEST_KERNEL_DRIVERS) &&
		    !(is_bare_folder && is_own_folder(change->path, files, settings)))
			*--kept = *change;
	}
	changes->count = end - kept;
	memmove(changes->items, kept, changes->count * sizeof(*kept));
}

static int have_files(struct sandbox *box, struct error *err)
{
	if (!box->manager->depot)
		return 0;
	lock_scope(&box->change);
	return box->gone ? sandbox_not_found(sandbox_id(box), err) : roaming_fetch(box, err);
}

int sandbox_changes(struct sandbox *box, const struct comparison *comparison, struct changes *changes,
                    struct error *err)
{
	const struct gateway_file *files = gateway_files(box->manager->config.gateway);
	struct comparison filtered = *comparison;
	auto_strings expected = {0};

	if (have_files(box, err) < 0)
		return -1;
	gateway_list_files(box->manager->config.gateway, &expected);
	filtered.expected = expected;
	if (monitor_compare(box->manager->config.monitor, sandbox_id(box), &filtered, changes, err) < 0)
		return err->kind == ERROR_NOT_FOUND && !err->errnum ? sandbox_not_found(sandbox_id(box), err) : -1;
	drop_own_files(changes, files, &box->record.settings);
	return 0;
}

int sandbox_apply(struct sandbox *box, const struct folder_copy *copy, struct changes *written, struct error *err)
{
	struct monitor_link *monitor = box->manager->config.monitor;
	struct error lesser;

	lock_scope(&box->change);
	if (box->gone)
		return sandbox_not_found(sandbox_id(box), err);
	if (monitor_apply(monitor, sandbox_id(box), copy, !box->status.paused, written, err) == 0)
		return 0;
	if (!box->status.paused)
		monitor_thaw(monitor, sandbox_id(box), &lesser);
	return -1;
}
