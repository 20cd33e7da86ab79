/* Starting a guest. */
#pragma once

#include "monitor/box.h"
#include "monitor/host.h"
#include "wire/network.h"

/* A start that is under way. Most of it is a child's work, so the monitor may serve others between the steps. */
struct boot;

#define BOOT_GOES_ON 1

/*
 * Begins to start a stopped sandbox, whose `owner` is chosen. After a failure, here or in a step, the box may have a
 * guest and cgroups, for lifecycle_end() to clear away.
 */
struct boot *boot_begin(struct box *box, struct host *host, bool among_others, struct error *err);
/* Returns BOOT_GOES_ON, or 0 once the guest runs. It waits until the channel is readable, or the deadline. */
int boot_step(struct boot *boot, struct error *err);
int boot_channel(const struct boot *boot);
int64_t boot_deadline(const struct boot *boot);
void boot_free(struct boot *boot);
DEFINE_CLEANUP(struct boot *, boot_free)

/* Gives the caller a sandbox's cgroup, network, IPC and UTS namespaces. `proc` is a writable proc file system. */
int boot_make_namespaces(const struct box *box, const struct cgroup_entry *entry, int proc,
                         struct network_listeners *listeners, struct error *err);
