/* One start of a sandbox's processes: getting its descriptors from the monitor, and letting go of them. */
#include <poll.h>

#include "sandbox/guest_link.h"
#include "sandbox/keeper.h"
#include "sandbox/metrics.h"
#include "sandbox/monitor_memory.h"
#include "sandbox/mounts.h"
#include "sandbox/private.h"
#include "sandbox/startup.h"
#include "wire/guest_files.h"

static int hold(struct sandbox *box, struct monitor_handles *handles, struct error *err)
{
	if (keeper_watch(box->manager->keeper, handles->pidfd, err) < 0 || network_attach(box, handles, err) < 0) {
		keeper_unwatch(box->manager->keeper, handles->pidfd);
		monitor_handles_close(handles);
		return -1;
	}
	lock_scope(&box->lock);
	box->handles = *handles;
	return 0;
}

void run_release(struct sandbox *box)
{
	sandbox_cut_traffic(box);
	if (box->handles.pidfd < 0)
		return;
	network_detach(box);
	keeper_unwatch(box->manager->keeper, box->handles.pidfd);
	lock_scope(&box->lock);
	monitor_handles_close(&box->handles);
	box->handles = MONITOR_HANDLES_NONE;
}

static int identify(struct sandbox *box, bool with_files, struct error *err)
{
	const struct sandbox_settings *settings = &box->record.settings;
	struct guest_identity identity = {
		.id = box->record.id,
		.template_id = settings->template_id,
		.user = settings->user ? settings->user : "",
		.workdir = settings->workdir ? settings->workdir : "",
		/* In a folder of the host, only the user's files belong to its owner at once. */
		.cells_run_as_user = settings->user || mounts_have(settings, MOUNT_WRITABLE),
	};

	network_add_to_identity(box, &identity);
	image_add_to_identity(box, &identity);
	variables_merge(&identity.variables, &settings->env);
	if (!with_files)
		identity.file_count = 0;
	int result = guest_identify(box->handles.guest_socket, &identity, deadline_in(GUEST_PATIENCE_MS), err);
	strings_free(&identity.variables);
	return result;
}

int run_refresh_variables(struct sandbox *box, struct error *err)
{
	return sandbox_is_reachable(box) ? identify(box, false, err) : 0;
}

static int greet(struct sandbox *box, struct monitor_handles *handles, struct error *err)
{
	metrics_set_baseline(box, 0);
	return hold(box, handles, err) < 0 ? -1 : identify(box, true, err);
}

/* Refuses an unknown user now instead of at every command, and makes a working folder that is missing. */
static int prepare_workdir(struct sandbox *box, struct error *err)
{
	auto_message message = {0};

	if (!box->record.settings.user && !box->record.settings.workdir)
		return 0;
	guest_fs_request_begin(&message, GUEST_FS_MAKE_FOLDER, NULL, NULL);
	if (guest_call(box->handles.guest_socket, &message, GUEST_FS_ENTRY, deadline_in(GUEST_PATIENCE_MS), err) == 0 ||
	    err->kind == ERROR_EXISTS)
		return 0;
	if (err->kind != ERROR_DISCONNECTED && err->kind != ERROR_TIMEOUT)
		err->kind = ERROR_INVALID;
	return -1;
}

static bool is_restored(struct sandbox *box, const struct revival *revival)
{
	if (revival->failure.kind != ERROR_NONE)
		sandbox_log(box, LOG_LEVEL_WARN, "sandbox", "Its processes could not be restored: %s",
		            revival->failure.message);
	return revival->is_restored;
}

/* It borrows the layers, and has no shares. */
static struct monitor_spec spec_of(const struct sandbox_settings *settings)
{
	return (struct monitor_spec){
		.layers = settings->layers,
		.limits.memory_mb = (uint32_t)settings->memory_mb,
		.limits.cpu_count = (uint32_t)settings->cpu_count,
		.limits.disk_mb = (uint32_t)settings->disk_mb,
		.limits.process_count = (uint32_t)settings->max_processes,
	};
}

int run_create_stopped(struct sandbox *box, struct error *err)
{
	const struct monitor_spec spec = spec_of(&box->record.settings);

	return monitor_create_stopped(box->manager->config.monitor, sandbox_id(box), &spec, err);
}

int run_create(struct sandbox *box, bool *restore, struct error *err)
{
	const struct sandbox_settings *settings = &box->record.settings;
	struct monitor_link *monitor = box->manager->config.monitor;
	struct revival revival = {MONITOR_HANDLES_NONE};
	struct monitor_spec spec = spec_of(settings);

	mounts_to_shares(settings, &spec.shares);
	int created = *restore ? monitor_create_restored(monitor, sandbox_id(box), &spec, &revival, err)
	                       : monitor_create(monitor, sandbox_id(box), &spec, &revival.handles, err);
	shares_free(&spec.shares);
	if (created < 0 || greet(box, &revival.handles, err) < 0)
		return -1;
	*restore = is_restored(box, &revival);
	if (prepare_workdir(box, err) < 0)
		return -1;
	return *restore ? 0 : sandbox_start_up(box, &settings->startup, NULL, NULL, err);
}

int run_create_early(struct sandbox *box, struct error *err)
{
	const struct monitor_spec spec = spec_of(&box->record.settings);

	if (monitor_create(box->manager->config.monitor, sandbox_id(box), &spec, &box->handles, err) < 0)
		return -1;
	return identify(box, true, err) < 0 ? -1 : prepare_workdir(box, err);
}

int run_relimit_early(struct sandbox *early, const struct sandbox_settings *settings, struct error *err)
{
	const struct monitor_spec spec = spec_of(settings);

	return monitor_relimit(early->manager->config.monitor, sandbox_id(early), &spec.limits, err);
}

int run_take_over(struct sandbox *box, struct sandbox *early, struct error *err)
{
	const struct sandbox_settings *settings = &box->record.settings;
	bool has_more_variables = box->policy.header_rules || settings->env.count > early->record.settings.env.count;
	struct monitor_handles handles = early->handles;

	early->handles = MONITOR_HANDLES_NONE;
	if (hold(box, &handles, err) < 0 || (has_more_variables && identify(box, false, err) < 0))
		return -1;
	return sandbox_start_up(box, &settings->startup, NULL, NULL, err);
}

int run_start(struct sandbox *box, bool *restore, struct error *err)
{
	struct monitor_link *monitor = box->manager->config.monitor;
	struct revival revival = {MONITOR_HANDLES_NONE};
	struct error lesser;

	/* A start that a crash cut short may have left a guest that has no identity. */
	if (!*restore && run_stop(box, err) < 0)
		return -1;
	run_release(box);
	if ((*restore ? monitor_revive(monitor, sandbox_id(box), &revival, err)
	              : monitor_start(monitor, sandbox_id(box), &revival.handles, err)) < 0)
		return -1;
	*restore = is_restored(box, &revival);
	if (*restore) {
		metrics_set_baseline(box, 0);
		return hold(box, &revival.handles, err);
	}
	if (greet(box, &revival.handles, err) < 0) {
		run_stop(box, &lesser);
		return -1;
	}
	/* What has become of its files may break the start command, which must not put them out of reach. */
	if (sandbox_start_up(box, &box->record.settings.startup, NULL, NULL, &lesser) < 0)
		sandbox_log(box, LOG_LEVEL_WARN, "sandbox", "Started, but %s", lesser.message);
	return 0;
}

int run_attach(struct sandbox *box, struct error *err)
{
	struct monitor_link *monitor = box->manager->config.monitor;
	struct monitor_handles handles = MONITOR_HANDLES_NONE;
	struct monitor_usage usage;

	if (box->handles.pidfd >= 0)
		return 0;
	if (monitor_usage(monitor, sandbox_id(box), &usage, err) == 0)
		metrics_set_baseline(box, usage.cpu_us);
	return monitor_attach(monitor, sandbox_id(box), &handles, err) < 0 ? -1 : hold(box, &handles, err);
}

int run_stop(struct sandbox *box, struct error *err)
{
	run_release(box);
	return box->files_are_away ? 0 : monitor_stop(box->manager->config.monitor, sandbox_id(box), err);
}

bool run_has_ended(const struct sandbox *box, int wait_ms)
{
	struct pollfd guest = {.fd = box->handles.pidfd, .events = POLLIN};

	return guest.fd >= 0 && poll(&guest, 1, wait_ms) > 0;
}
