/*
 * Starting a program in the sandbox's workload, and following it to its end.
 *
 * The program (the leader) gets a session of its own, and a keeper as its parent; see keeper.h. Its tree is
 * every process that descends from it, detached or not. Once the leader has ended by itself, the rest of the
 * tree lives on without a keeper.
 */
#pragma once

#include "guest/user.h"
#include "wire/guest_process.h"
#include "wire/launch.h"

#define SPAWN_FDS_MAX 8

/* Borrows all that it points to. */
struct spawn {
	const struct user *user;
	const struct strings *argv;      /* a first word without a slash is looked for in the PATH of `variables` */
	const struct strings *variables; /* all of them; see identity_add_variables() */
	const char *cwd;                 /* absolute; see identity_resolve_path() */
	int fds[SPAWN_FDS_MAX];          /* become descriptors 0, 1, 2, 3...; a negative one becomes /dev/null */
	size_t fd_count;
	bool enter_cwd_as_root;
	bool group_may_write; /* the umask is 002, not 022 */
	bool on_terminal;     /* descriptor 0 becomes the controlling terminal */
	uint64_t timeout_ms;  /* of time in which the sandbox runs; then the tree is killed. 0: none */
};

struct child {
	pid_t pid;
	int keeper; /* a socket that is readable once child_wait() will not block */
	pid_t keeper_pid;
	bool keeper_is_free;
};

#define NO_CHILD ((struct child){.keeper = -1})

enum signal_scope {
	SIGNAL_LEADER,
	SIGNAL_GROUP,
	SIGNAL_TREE,
};

/* Call it before any thread starts, with main()'s arguments. */
void spawn_setup(const struct launch *launch, char **argv);

/* Returns once the program runs. A missing program or folder fails with ERROR_INVALID, and errnum is set. */
int spawn_start(const struct spawn *spawn, struct child *child, struct error *err);
/* SIGKILL always takes the whole tree. Does nothing after the end. Not to be called by two threads at once. */
void child_signal(const struct child *child, int signal, enum signal_scope scope);
/* Gives the end once. Fails only with ERROR_TIMEOUT, after which it may be called again. */
int child_wait(struct child *child, struct process_end *end, int64_t deadline, struct error *err);
/* Kills the tree if the leader still runs. */
void child_close(struct child *child);
