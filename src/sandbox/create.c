/* Making a sandbox. Its record is written last, so all that a crash can leave is files that recovery removes. */
#include <inttypes.h>

#include "base/random.h"
#include "base/text.h"
#include "sandbox/capture.h"
#include "sandbox/keeper.h"
#include "sandbox/pool.h"
#include "sandbox/private.h"

struct limit {
	const char *field; /* as the client calls it */
	const char *flag;  /* that raises the maximum */
	enum monitor_feature feature;
	int64_t min;
	struct allowance allowance;
	int64_t *value;
};

static int check_isolation(const struct monitor_report *report, struct error *err)
{
	const struct monitor_finding *isolation = &report->features[MONITOR_ISOLATION];

	return isolation->support == MONITOR_MISSING ? error_set(err, ERROR_UNAVAILABLE, "%s", isolation->detail) : 0;
}

int manager_check_host(struct manager *manager, struct error *err)
{
	struct monitor_report report;

	monitor_report(manager->config.monitor, &report);
	return check_isolation(&report, err);
}

static int require(const struct monitor_report *report, enum monitor_feature feature, const char *field,
                   struct error *err)
{
	const struct monitor_finding *finding = &report->features[feature];

	if (finding->support == MONITOR_MISSING)
		return error_set(err, ERROR_INVALID, "this host cannot honour \"%s\": %s", field, finding->detail);
	return 0;
}

static int settle_limit(const struct limit *limit, const struct monitor_report *report, struct error *err)
{
	int64_t asked = *limit->value;

	if (asked == 0) {
		*limit->value = MIN(limit->allowance.standard, limit->allowance.max);
		return 0;
	}
	if (asked < limit->min)
		return error_set(err, ERROR_INVALID, "\"%s\" must be at least %" PRId64, limit->field, limit->min);
	if (asked > limit->allowance.max)
		return error_set(err, ERROR_INVALID,
		                 "\"%s\" is %" PRId64 ", but this server allows at most %" PRId64 " (%s)", limit->field,
		                 asked, limit->allowance.max, limit->flag);
	return require(report, limit->feature, limit->field, err);
}

/* The SDKs cannot ask for less than the standard, so it must fit the quota. */
static struct allowance within_quota(struct allowance allowance, int64_t quota)
{
	return (struct allowance){quota ? MIN(allowance.standard, quota) : allowance.standard, allowance.max};
}

static const char *tenant_of(const struct sandbox_order *order)
{
	return order->tenant ? order->tenant : order->record.owner;
}

/* Fills in the limits that were left open, and refuses what the server or the host cannot give. */
static int settle_order(struct manager *manager, struct sandbox_order *order, struct error *err)
{
	const struct manager_config *config = &manager->config;
	struct sandbox_settings *settings = &order->record.settings;
	struct monitor_report report;
	struct quota quota;

	monitor_report(config->monitor, &report);
	if (check_isolation(&report, err) < 0 || store_get_quota(manager->store, tenant_of(order), &quota, err) < 0)
		return -1;

	const struct allowance cpus = {config->cpu_count.standard, MIN(config->cpu_count.max, report.cpu_count)};
	const struct limit limits[] = {
		{"memoryMB", "--max-memory", MONITOR_MEMORY_LIMIT, MONITOR_MEMORY_MB_MIN,
	         within_quota(config->memory_mb, quota.memory_mb), &settings->memory_mb},
		{"cpuCount", "--max-cpus, and the host's own count", MONITOR_CPU_LIMIT, 1,
	         within_quota(cpus, quota.cpus), &settings->cpu_count},
		{"diskSizeMB", "--max-disk", MONITOR_DISK_LIMIT, MONITOR_DISK_MB_MIN, config->disk_mb,
	         &settings->disk_mb},
		{"maxProcesses", "--max-processes", MONITOR_PROCESS_LIMIT, MONITOR_PROCESSES_MIN, config->processes,
	         &settings->max_processes},
	};
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		if (settle_limit(&limits[i], &report, err) < 0)
			return -1;
	if (order->retention_s == 0)
		order->retention_s = config->keep_paused_s;
	return order->auto_pause && settings->auto_pause_memory ? require(&report, MONITOR_PAUSE, "autoPause", err) : 0;
}

/* Enters `box` in the table, unless an earlier sandbox has its idempotency key: then returns a reference to that. */
static struct sandbox *enter(struct manager *manager, struct sandbox *box)
{
	const struct sandbox_record *record = &box->record;

	lock_scope(&manager->lock);
	if (record->idempotency_key) {
		list_for_each (earlier, &manager->sandboxes, struct sandbox, in_manager)
			if (text_equal(earlier->record.idempotency_key, record->idempotency_key) &&
			    text_equal(earlier->record.owner, record->owner))
				return sandbox_ref(earlier);
	}
	manager_insert(manager, box);
	return NULL;
}

/* Waits for whoever is making or killing it. */
static bool is_gone(struct sandbox *box)
{
	lock_scope(&box->change);
	return box->gone;
}

/* Mounts and saved processes can only be put into a sandbox as it starts. */
static bool suits_pool(const struct sandbox *box, const struct sandbox_order *order)
{
	return order->may_recur && !order->has_memory && json_array_size(box->record.settings.mounts) == 0 &&
	       !box->manager->config.no_pool;
}

static struct spare *find_spare(struct sandbox *box, bool can_relimit)
{
	struct spare *spare = pools_claim(box->manager->pools, &box->record, can_relimit);
	struct error err;

	if (!spare || spare_take_limits(spare, &box->record.settings, &err) == 0)
		return spare;
	log_warn("give spare sandbox %s other limits: %s", sandbox_id(spare->box), err.message);
	spare_destroy(spare);
	spare_free(spare);
	return NULL;
}

static int start_processes(struct sandbox *box, const struct sandbox_order *order, bool *restore, struct error *err)
{
	struct pools *pools = box->manager->pools;
	struct monitor_report report;

	if (!suits_pool(box, order))
		return run_create(box, restore, err);
	monitor_report(box->manager->config.monitor, &report);

	struct spare *spare = find_spare(box, report.can_relimit);
	if ((spare ? spare_become(spare, box, err) : run_create(box, restore, err)) < 0)
		return -1;
	pools_note_demand(pools, &box->record, report.can_relimit);
	box->awaits_first_use = true;
	return 0;
}

/* A start command would end an early kernel. And a tenant's own Python must not run where no quota counts it. */
static bool may_have_early_kernel(const struct sandbox *box)
{
	const struct sandbox_settings *settings = &box->record.settings;
	struct error ignored;
	struct quota quota;

	if (settings->startup.command || settings->startup.ready_command)
		return false;
	if (settings_are_bare_host(settings))
		return true;
	return store_get_quota(box->manager->store, box->tenant, &quota, &ignored) == 0 && !quota.sandboxes &&
	       !quota.cpus && !quota.memory_mb;
}

void sandbox_note_use(struct sandbox *box, const struct cell *cell)
{
	if (atomic_exchange(&box->awaits_first_use, false))
		pools_note_first_use(box->manager->pools, &box->record,
		                     cell && may_have_early_kernel(box) ? readiness_for_cell(cell) : 0);
}

static int build(struct sandbox *box, const struct sandbox_order *order, struct error *err)
{
	struct manager *manager = box->manager;
	bool restored = order->has_memory;

	if (manager_admit(manager, box, err) < 0)
		return -1;
	if (start_processes(box, order, &restored, err) < 0)
		return error_wrap(err, "create a sandbox");

	int64_t now = clock_unix_ms();
	const struct sandbox_status status = {
		.has_processes = true,
		.fresh_processes = order->is_copy && !restored,
		.auto_pause = order->auto_pause,
		.boot_count = 1,
		.retention_s = order->retention_s,
		.started_at = now,
		.end_at = now + box->record.settings.timeout_ms,
	};
	auto_json *network = policy_to_request(&box->policy);
	if (store_add_sandbox(manager->store, &box->record, &status, network, err) < 0)
		return error_wrap(err, "record a new sandbox");
	sandbox_publish(box, &status);
	sandbox_admit_traffic(box);
	manager_show(manager, box);
	/* The keeper may have passed it over while it was hidden. */
	keeper_expect(manager->keeper, status.end_at);
	sandbox_log(box, LOG_LEVEL_INFO, "sandbox", "Created from template %s", box->record.settings.template_id);
	if (status.fresh_processes)
		sandbox_log(box, LOG_LEVEL_INFO, "sandbox", FILES_ONLY_NOTICE);
	log_debug("sandbox %s was created", sandbox_id(box));
	return 0;
}

static void abandon(struct sandbox *box)
{
	struct error err;

	run_release(box);
	if (monitor_destroy(box->manager->config.monitor, sandbox_id(box), &err) < 0)
		log_warn("remove half-made sandbox %s: %s", sandbox_id(box), err.message);
	sandbox_forget(box);
}

struct sandbox *manager_create(struct manager *manager, struct sandbox_order *order, struct error *err)
{
	if (settle_order(manager, order, err) < 0)
		return NULL;

	auto_sandbox box = sandbox_new(manager, &order->record);
	if (order->tenant)
		text_copy(box->tenant, sizeof(box->tenant), order->tenant);
	random_hex(box->record.id, sizeof(box->record.id));
	random_hex(box->record.access_token, sizeof(box->record.access_token));
	random_hex(box->record.traffic_token, sizeof(box->record.traffic_token));
	policy_copy(&box->policy, order->policy);

	lock_scope(&box->change);
	for (;;) {
		auto_sandbox earlier = enter(manager, box);

		if (!earlier)
			break;
		if (is_gone(earlier))
			continue;
		if (text_equal(earlier->record.request_digest, box->record.request_digest))
			return take_ptr(earlier);
		error_fill(err, ERROR_EXISTS,
		           "this Idempotency-Key came with a different request before; use a new key");
		return NULL;
	}
	if (build(box, order, err) == 0)
		return sandbox_ref(box);
	abandon(box);
	return NULL;
}
