/*
 * How the monitor starts a guest.
 *
 * The guest starts as PID 1 and as the sandbox's root, in "/", with every namespace, mount, limit and the seccomp
 * filter in place and the host name set. It has no variables, /dev/null as standard streams, and a umask of 022.
 * Its capabilities are CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID, SETPCAP, SETFCAP and SYS_CHROOT.
 * SIGXFSZ is ignored. Its program has no path in the sandbox but /proc/self/exe; the host template has a copy as
 * /usr/local/bin/sudo. Its arguments describe the descriptors below, and launch_parse() reads them.
 */
#pragma once

#include <linux/capability.h>
#include <signal.h>
#include <stdint.h>

#include "base/strings.h"

#define LAUNCH_PROGRAM_NAME "cubby-guest"
/* Where a guest that is given no listener makes one. */
#define LAUNCH_OWN_SOCKET "/dev/.cubby/door/socket"
#define LAUNCH_CGROUPS_MAX 5
/* When the monitor kills the workload for outgrowing a watched disk, children of the guest that block this get it. */
#define LAUNCH_OUT_OF_DISK_SIGNAL SIGXFSZ
/* The same, when it kills a process for outgrowing watched memory. */
#define LAUNCH_OUT_OF_MEMORY_SIGNAL SIGXCPU
/* If this is among the ambient capabilities, commands keep those whichever user they run as. */
#define LAUNCH_LENT_CAPABILITY CAP_DAC_OVERRIDE
/* The SO_PRIORITY by which the monitor knows the guest's end of a GUEST_RECONNECT. */
#define LAUNCH_CONNECTION_MARK 1

/* A descriptor that the host cannot provide is -1. */
struct launch {
	int listener;                     /* a listening Unix socket: the server's connections arrive here */
	int memory_events;                /* the workload's cgroup file that counts kills for lack of memory */
	int workload[LAUNCH_CGROUPS_MAX]; /* files that move a writer into the workload's v1 cgroups, or v2's folder */
	int process_limit;                /* the workload's RLIMIT_NPROC where no cgroup counts processes, or -1 */
};

#define LAUNCH_NONE ((struct launch){-1, -1, {-1, -1, -1, -1, -1}, -1})

/* For the guest. It marks the descriptors close-on-exec. */
int launch_parse(struct launch *launch, int argc, char *const *argv, struct error *err);

/*
 * These put a new process under the sandbox's limits, apart from the guest. Where it has a birthplace, which is a v2
 * cgroup, a root process with one thread calls the second in place of fork(). However it was born, the child calls the
 * third while it is still root and has the descriptors. Those two return -1 with errno set.
 */
bool launch_has_birthplace(const struct launch *launch);
pid_t launch_fork_in_birthplace(const struct launch *launch);
int launch_enter_workload(const struct launch *launch);

/* How many of the workload's processes were killed for lack of memory so far; 0 where that is not limited. */
uint64_t launch_oom_kills(const struct launch *launch);
/* Whether the caller got one of the two signals above. */
bool launch_has_notice(int signal_number);

/* For the monitor: the guest's arguments, from its name on. The descriptors stay open across exec. */
void launch_prepare(const struct launch *launch, struct strings *arguments);
