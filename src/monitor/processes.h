/* What a cgroup would do, done by walking a sandbox's own /proc, for hosts that give Cubby none. */
#pragma once

#include "monitor/box.h"

struct process_status {
	char state;
	pid_t parent;
	uint64_t cpu_ticks; /* with those of the children that it reaped */
	uint64_t start_ticks;
	uint64_t resident_pages;
	bool blocks_notice; /* LAUNCH_OUT_OF_DISK_SIGNAL */
};

/* `folder` is a process's in /proc. */
bool process_read_status(int folder, struct process_status *status);

/* By a signal. It also tells of frozen ones, whose state hides that. */
bool processes_any_suspended(const struct box *box);
/* Whether one waits for a child to let go of its memory. */
bool processes_any_in_vfork(const struct box *box);

int processes_stop(const struct box *box, int64_t deadline, struct error *err);
int processes_continue(const struct box *box, struct error *err);
/* Spares the guest, and those of its children that take LAUNCH_OUT_OF_DISK_SIGNAL instead. */
int processes_kill_workload(const struct box *box, struct error *err);
/* While they hold more than `limit` bytes, kills the largest, after LAUNCH_OUT_OF_MEMORY_SIGNAL to those children. */
int processes_limit_memory(const struct box *box, uint64_t limit, struct error *err);

/* Fills in the CPU time and the memory. */
int processes_measure(const struct box *box, struct monitor_usage *usage, struct error *err);
/* The disk space of files that were deleted but are still open. */
uint64_t processes_deleted_bytes(const struct box *box);
