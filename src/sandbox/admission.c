/* Whether one more sandbox may be live: by its tenant's quota, the server's caps and the host's memory. */
#include <inttypes.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/text.h"
#include "sandbox/private.h"
#include "sandbox/roaming.h"

#define AVAILABLE_LABEL "MemAvailable:"
#define FASTEST_MB_PER_MS 16

/* What would be in use with the sandbox that asks. */
struct demand {
	struct quota of_tenant;
	int64_t all_memory_mb;
};

static struct demand measure_demand(struct manager *manager, const struct sandbox *asking)
{
	struct demand demand = {0};

	list_for_each (box, &manager->sandboxes, struct sandbox, in_manager) {
		const struct sandbox_settings *settings = &box->record.settings;
		bool is_live = box->live || box == asking;

		demand.all_memory_mb += is_live ? settings->memory_mb : 0;
		if (!text_equal(box->tenant, asking->tenant))
			continue;
		/* One that is being made counts once it was admitted. A lowered quota keeps no old one from waking. */
		demand.of_tenant.sandboxes += !asking->listed && (is_live || box->listed);
		demand.of_tenant.cpus += is_live ? settings->cpu_count : 0;
		demand.of_tenant.memory_mb += is_live ? settings->memory_mb : 0;
	}
	return demand;
}

static int check_quota(int64_t demand, int64_t quota, const char *unit, struct error *err)
{
	if (quota && demand > quota)
		return error_set(err, ERROR_EXHAUSTED,
		                 "this key's quota of %s is %" PRId64 ", and this would make it %" PRId64
		                 "; kill a sandbox, or ask the server's operator for more",
		                 unit, quota, demand);
	return 0;
}

static int check_quotas(const struct quota *demand, const struct quota *quota, struct error *err)
{
	if (check_quota(demand->sandboxes, quota->sandboxes, "sandboxes", err) < 0 ||
	    check_quota(demand->cpus, quota->cpus, "CPUs", err) < 0)
		return -1;
	return check_quota(demand->memory_mb, quota->memory_mb, "megabytes of memory", err);
}

static int check_demand(struct manager *manager, const struct sandbox *box, const struct quota *quota,
                        struct error *err)
{
	int64_t total_mb = manager->config.total_memory_mb;

	if (!quota->sandboxes && !quota->cpus && !quota->memory_mb && !total_mb)
		return 0;

	struct demand demand = measure_demand(manager, box);
	if (check_quotas(&demand.of_tenant, quota, err) < 0)
		return -1;
	if (total_mb && demand.all_memory_mb > total_mb)
		return error_set(err, ERROR_UNAVAILABLE,
		                 "the server has too little of its %" PRId64
		                 " MB left (--total-memory); try later, or ask for less",
		                 total_mb);
	return 0;
}

/* A host that does not say is taken to have enough. */
static int64_t available_memory_mb(void)
{
	auto_buffer figures = {0};

	file_read(AT_FDCWD, "/proc/meminfo", &figures, 64 * KIB, &(struct error){0});

	const char *line = strstr(buffer_text(&figures), AVAILABLE_LABEL);
	return line ? strtoll(line + strlen(AVAILABLE_LABEL), NULL, 10) / 1024 : INT64_MAX;
}

/* Linux counts through every loop device for the figure, so it is not asked again before the rest could be used up. */
static int check_free_memory(struct manager *manager, struct error *err)
{
	int64_t least_mb = manager->config.min_free_memory_mb;

	if (!deadline_passed(manager->memory_lasts_until))
		return 0;

	int64_t rest_mb = available_memory_mb() - least_mb;
	if (rest_mb < 0)
		return error_set(err, ERROR_UNAVAILABLE,
		                 "the host has less than %" PRId64 " MB of memory free (--min-free-memory); try later",
		                 least_mb);
	manager->memory_lasts_until = deadline_in(MIN(rest_mb / FASTEST_MB_PER_MS, SECOND_MS));
	return 0;
}

static int check_count(const struct manager *manager, struct error *err)
{
	if ((int64_t)manager->live_count >= manager->config.max_sandboxes)
		return error_set(err, ERROR_EXHAUSTED,
		                 "the server has its limit of %" PRId64
		                 " live sandboxes; kill one, or raise --max-sandboxes",
		                 manager->config.max_sandboxes);
	return 0;
}

int manager_check_room(struct manager *manager, struct error *err)
{
	if (check_free_memory(manager, err) < 0)
		return -1;

	lock_scope(&manager->lock);
	return check_count(manager, err);
}

static int admit_here(struct manager *manager, struct sandbox *box, const struct quota *quota, struct error *err)
{
	if (check_free_memory(manager, err) < 0)
		return -1;

	lock_scope(&manager->lock);
	if (box->live)
		return 0;
	if (check_demand(manager, box, quota, err) < 0 || check_count(manager, err) < 0)
		return -1;
	manager_count_as(manager, box, true);
	return 0;
}

static int admit_in_cluster(struct manager *manager, struct sandbox *box, struct quota quota, struct error *err)
{
	if (manager_refuse_if_draining(manager, err) < 0)
		return -1;
	if (box->listed) /* as in measure_demand() */
		quota.sandboxes = 0;
	if (box->live || (!quota.sandboxes && !quota.cpus && !quota.memory_mb))
		return 0;
	box->is_admitted = true;
	return store_admit(manager->store, box->tenant, &box->record, &quota, check_quotas, err);
}

int manager_admit(struct manager *manager, struct sandbox *box, struct error *err)
{
	struct quota quota;

	if (store_get_quota(manager->store, box->tenant, &quota, err) < 0)
		return -1;
	if ((!manager->depot || admit_in_cluster(manager, box, quota, err) == 0) &&
	    admit_here(manager, box, &quota, err) == 0)
		return 0;
	admission_end_if_idle(box);
	return -1;
}

void admission_rename(const struct sandbox *box, const char *id)
{
	struct error left_to_reconciling;

	if (box->is_admitted)
		store_rename_admission(box->manager->store, sandbox_id(box), id, &left_to_reconciling);
}

/* Only a holder of `change` alters `live`. */
void admission_end_if_idle(struct sandbox *box)
{
	struct error left_to_reconciling;

	if (!box->is_admitted || box->live)
		return;
	store_remove_admission(box->manager->store, sandbox_id(box), &left_to_reconciling);
	box->is_admitted = false;
}

int manager_refuse_if_draining(const struct manager *manager, struct error *err)
{
	if (manager->is_draining)
		return error_set(err, ERROR_UNAVAILABLE, "node %s is draining; try again", manager->config.node);
	return 0;
}

/* Below twice its reserve, the monitor lets no sandbox grow. Some file systems tell no size. */
static bool disk_is_short(int64_t reserve_mb)
{
	struct statvfs status;

	return statvfs(".", &status) == 0 && status.f_blocks > 0 &&
	       (int64_t)(status.f_bavail * status.f_frsize / MIB) < 2 * reserve_mb;
}

bool manager_has_room(struct manager *manager)
{
	const struct manager_config *config = &manager->config;
	int64_t memory_mb = MIN(config->memory_mb.standard, config->memory_mb.max);
	struct error lack;

	if (check_free_memory(manager, &lack) < 0 || disk_is_short(config->disk_reserve_mb))
		return false;
	lock_scope(&manager->lock);
	if (config->total_memory_mb) {
		list_for_each (box, &manager->sandboxes, struct sandbox, in_manager)
			memory_mb += box->live ? box->record.settings.memory_mb : 0;
		if (memory_mb > config->total_memory_mb)
			return false;
	}
	return (int64_t)manager->live_count < config->max_sandboxes;
}
