/*
 * Cgroups, v2 or v1, and only below the monitor's own.
 *
 *   cubby-ID            the whole sandbox: frozen and counted here, and limited to a little more than the workload
 *   cubby-ID/guest      the guest, which so outlives whatever the workload does
 *   cubby-ID/workload   commands and kernels, under the limits that were asked for
 *
 * v1 lets the guest be in cubby-ID itself, which saves a leaf in each hierarchy, and one that limits nothing has no
 * leaves. Any controller may be missing, and is then passed over.
 */
#pragma once

#include "wire/launch.h"
#include "wire/monitor.h"

/* What the guest may use beyond the workload's limits. */
#define GUEST_MEMORY_MB 256
#define GUEST_PROCESSES 1024

/* Those that limit come first. v2 always has the last two, under no name. */
enum controller {
	CONTROLLER_MEMORY,
	CONTROLLER_PIDS,
	CONTROLLER_CPU,
	CONTROLLER_CPUACCT,
	CONTROLLER_FREEZER,
	CONTROLLER_COUNT,
};

struct cgroup {
	int version;
	char *folders[CONTROLLER_COUNT]; /* NULL where the controller is missing; several may be equal */
};

/* Finds and prepares the monitor's own cgroup under `root`. Gives the cause and remedy of each missing controller. */
void cgroup_discover(struct cgroup *own, const char *root, struct error lacks[CONTROLLER_COUNT]);
const char *controller_name(enum controller controller);

/* Names a sandbox's cgroup without making it, so that it can be recorded first. */
void cgroup_name(struct cgroup *group, const struct cgroup *own, const char *id);
void cgroup_save(const struct cgroup *group, struct strings *record);
void cgroup_load(struct cgroup *group, const struct strings *record);
void cgroup_free(struct cgroup *group);

/* How a guest gets into v2. Both are -1 for v1. */
struct cgroup_entry {
	int birthplace; /* the guest's leaf, for kernel_clone() */
	int namespace;  /* rooted at the whole sandbox, as the guest must see both leaves to start commands */
};

/* `guest_uid` may start processes in the workload's leaf. The caller closes what `entry` got, even after a failure. */
int cgroup_create(const struct cgroup *group, uid_t guest_uid, struct cgroup_entry *entry, struct error *err);
int cgroup_limit(const struct cgroup *group, const struct monitor_limits *limits, bool for_restore, struct error *err);
/* A workload that was limited `for_restore` has room for the guest too, until this lowers its limits. */
int cgroup_limit_workload(const struct cgroup *group, const struct monitor_limits *limits, struct error *err);
/* For a group that has limits, and whose workload is empty. */
int cgroup_relimit(const struct cgroup *group, const struct monitor_limits *limits, struct error *err);
/* Adds the ids of the threads in the leaf "guest" or "workload". It needs CONTROLLER_PIDS. */
int cgroup_list_threads(const struct cgroup *group, const char *leaf, struct strings *ids, struct error *err);
/* Moves a process, or the caller for 0, to the leaf "guest" or "workload". */
int cgroup_move(const struct cgroup *group, const char *leaf, pid_t pid, struct error *err);
/* Waits for the last processes to leave. What does not exist is no error. */
int cgroup_remove(const struct cgroup *group, struct error *err);

/* Puts the future guest in its leaf, if it was not born there, and in a cgroup namespace of its own. */
int cgroup_enter(const struct cgroup *group, const struct cgroup_entry *entry, struct error *err);
/* Fills launch->workload and launch->memory_events. The future guest calls it, in its own mount namespace. */
int cgroup_open_workload(const struct cgroup *group, struct launch *launch, struct error *err);
/* The sandbox's folder in v2, or NULL. */
const char *cgroup_unified_folder(const struct cgroup *group);

/* These need CONTROLLER_FREEZER. */
int cgroup_freeze(const struct cgroup *group, int64_t deadline, struct error *err);
int cgroup_thaw(const struct cgroup *group, struct error *err);

/* Fills in those figures that the cgroup has. */
void cgroup_measure(const struct cgroup *group, struct monitor_usage *usage);
