#include "monitor/usage.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/log.h"
#include "monitor/kernel.h"
#include "monitor/processes.h"
#include "monitor/record.h"
#include "monitor/tree.h"

/* Killing commands does not stop a guest that was taken over, or uploads. */
#define STRIKES_MAX 10

struct measurement {
	uint64_t bytes;
	uint64_t ample;   /* the size when the host last had ample room */
	uint64_t allowed; /* the size when the commands were last killed, or 0 while within the limit */
	uint64_t strikes; /* how often they were, since it was last within the limit */
};

static struct measurement recall(const struct box *box)
{
	auto_strings record = {0};
	struct error ignored;

	record_read(box_path(box, BOX_DISK_USAGE).text, &record, &ignored);
	return (struct measurement){record_number(&record, "bytes"), record_number(&record, "ample"),
	                            record_number(&record, "allowed"), record_number(&record, "strikes")};
}

static void remember(const struct box *box, const struct measurement *measurement)
{
	auto_strings record = {0};
	struct error ignored;

	record_set_number(&record, "bytes", measurement->bytes);
	record_set_number(&record, "ample", measurement->ample);
	record_set_number(&record, "allowed", measurement->allowed);
	record_set_number(&record, "strikes", measurement->strikes);
	record_replace(box_path(box, BOX_DISK_USAGE).text, &record, &ignored);
}

static void enforce(const struct box *box, uint64_t limit, struct measurement *now)
{
	struct error err;
	/* gVisor's processes cannot be told apart from outside. */
	bool last = ++now->strikes >= STRIKES_MAX || box->on_gvisor;

	log_warn("sandbox %s uses %zu MB of disk, and may use %zu: %s", box->id, (size_t)(now->bytes / MIB),
	         (size_t)(limit / MIB), last ? "ending it" : "killing its commands");
	if (last || processes_kill_workload(box, &err) < 0)
		kernel_signal(box->handles.pidfd, SIGKILL);
	/* They went on writing during the walk. */
	now->allowed = now->bytes;
	if (tree_measure(box_path(box, BOX_DISK).text, &now->bytes, &err) == 0)
		now->allowed = MAX(now->allowed, now->bytes);
}

static void watch_disk(const struct box *box, const struct reserve *reserve)
{
	uint64_t limit = box->spec.limits.disk_mb * MIB;
	struct measurement before = recall(box), now = before;
	struct error ignored;

	if (tree_measure(box_path(box, BOX_DISK).text, &now.bytes, &ignored) < 0)
		return;
	now.bytes += processes_deleted_bytes(box);
	if (reserve_room(reserve) == ROOM_AMPLE)
		now.ample = now.bytes;
	else
		limit = MIN(limit, now.ample);
	if (now.bytes <= limit + USAGE_GRACE_BYTES)
		now.allowed = now.strikes = 0;
	else if (now.bytes > now.allowed + USAGE_GRACE_BYTES)
		enforce(box, limit, &now);
	if (memcmp(&now, &before, sizeof(now)) != 0)
		remember(box, &now);
}

/* The resident size is quick to read, and never too low. */
static void watch_memory(const struct box *box)
{
	uint64_t limit = box->spec.limits.memory_mb * MIB;
	struct monitor_usage resident = {0};
	struct error ignored;

	if (processes_measure(box, &resident, &ignored) == 0 && resident.memory_bytes > limit)
		processes_limit_memory(box, limit, &ignored);
}

bool usage_needs_watching(const struct box *box)
{
	return !box->has_image || !box->cgroup.folders[CONTROLLER_MEMORY];
}

void usage_watch(const struct box *box, const struct reserve *disk_reserve)
{
	if (!box->cgroup.folders[CONTROLLER_MEMORY])
		watch_memory(box);
	if (!box->has_image)
		watch_disk(box, disk_reserve);
}

uint64_t usage_image_bytes(const struct box *box)
{
	struct stat image;

	return stat(box_path(box, BOX_IMAGE).text, &image) < 0 ? 0 : (uint64_t)image.st_blocks * S_BLKSIZE;
}

uint64_t usage_disk_bytes(const struct box *box)
{
	struct error ignored;
	struct statfs inside;

	if (!box->has_image)
		return recall(box).bytes;

	auto_close int root = box_open_tree(box, &ignored);
	if (root >= 0 && fstatfs(root, &inside) == 0)
		return (inside.f_blocks - inside.f_bfree) * inside.f_bsize;
	return usage_image_bytes(box);
}

int usage_measure(const struct box *box, struct monitor_usage *usage, struct error *err)
{
	char *const *folders = box->cgroup.folders;

	*usage = (struct monitor_usage){.disk_bytes = usage_disk_bytes(box)};
	if (!box_is_live(box))
		return 0;
	if (!(folders[CONTROLLER_MEMORY] && folders[CONTROLLER_CPUACCT]) && processes_measure(box, usage, err) < 0)
		return -1;
	cgroup_measure(&box->cgroup, usage);
	return 0;
}
