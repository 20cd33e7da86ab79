/*
 * The server's side of the monitor, which builds and destroys sandboxes.
 *
 * Any thread may call at any time: each call has a connection of its own. A call that finds no monitor has one
 * launched, which adopts the sandboxes, and tries again. Handles stay good when the monitor is replaced.
 * Where sandboxes cannot run, every call fails with ERROR_UNAVAILABLE, the cause and the remedy.
 */
#pragma once

#include <sys/types.h>

#include "wire/monitor.h"

struct monitor_config {
	int state_dir;                   /* a descriptor of the state folder; borrowed */
	uid_t server_uid;                /* admitted besides the monitor's own user */
	const char *cgroup_root;         /* NULL for /sys/fs/cgroup */
	const char *log_level;           /* NULL for info */
	const struct strings *mountable; /* the real paths of the folders that may be mounted; NULL for none */
	const char *criu;                /* its path, "none", or NULL for the system's */
	const char *runsc;               /* the same; "none" runs sandboxes without gVisor */
	int64_t disk_reserve_mb;
};

/*
 * Makes sure that a monitor of this build and these settings runs, and returns once it takes requests. Call it with
 * the privileges that Cubby was started with, and only while holding the server's lock. The monitor is detached,
 * gets a delegated systemd scope of its own where there is one to be had, and logs to monitor/monitor.log.
 */
int monitor_launch(const struct monitor_config *config, struct error *err);

/*
 * Waits until the monitor has cleaned up and exited, which it does once it has no link and no running or frozen
 * sandbox. Needs the same privileges.
 */
int monitor_await_exit(int state_dir, int64_t deadline, struct error *err);

/* For `cubby doctor`: tries a real sandbox under a monitor of its own, in a scratch folder of the state folder. */
void monitor_examine(const struct monitor_config *config, struct monitor_report *report);

/* The path of cubby-monitor, for the caller to free. */
char *monitor_find_program(struct error *err);
/* Makes and opens the monitor's folder in the state folder. */
int monitor_open_folder(int state_dir, struct error *err);
/* The report of a host where no sandbox starts, for this reason. */
void monitor_report_failure(struct monitor_report *report, const struct error *failure);

struct monitor_link;

/* Has monitor_launch() called by a process that may, and passes its error on. Never called twice at once. */
typedef int monitor_launcher(void *context, struct error *err);

/* Call it before giving up privileges. It launches nothing yet: the first request does. */
struct monitor_link *monitor_link_open(int state_dir, monitor_launcher *launch, void *context, struct error *err);
void monitor_link_close(struct monitor_link *link);
/* Every monitor hears of these before the link's next request. They are wire/settings_files.h's, as PATH=TEXT. */
void monitor_link_set_files(struct monitor_link *link, const struct strings *files);

/* Sets *repeated if a monitor died over the request, which it may have carried out. A NULL request only connects. */
int monitor_call(struct monitor_link *link, const struct message *request, struct message *answer, bool *repeated,
                 struct error *err);
/* For a request that must not be repeated. */
int monitor_call_once(struct monitor_link *link, const struct message *request, struct message *answer,
                      int64_t deadline, struct error *err);
/* The same, for one that goes on after its first answer. Returns the connection. */
int monitor_begin_call(struct monitor_link *link, const struct message *request, struct message *answer,
                       int64_t deadline, struct error *err);

/* If there is no monitor to be had, the report lacks MONITOR_ISOLATION and says why. */
void monitor_report(struct monitor_link *link, struct monitor_report *report);

struct monitor_entry {
	char id[MONITOR_ID_MAX + 1];
	enum monitor_state state;
};

/* Every sandbox that has files. The caller frees *entries. */
int monitor_list(struct monitor_link *link, struct monitor_entry **entries, size_t *count, struct error *err);

/* The caller closes the handles. A failure leaves nothing behind. */
int monitor_create(struct monitor_link *link, const char *id, const struct monitor_spec *spec,
                   struct monitor_handles *handles, struct error *err);

/* The rest fail with ERROR_NOT_FOUND for an unknown id, and with ERROR_CONFLICT in the wrong state. */

/* Starts a stopped sandbox from its files, with a new guest, after checking its disk. */
int monitor_start(struct monitor_link *link, const char *id, struct monitor_handles *handles, struct error *err);
/* The handles of a running or frozen sandbox, for a restarted server. */
int monitor_attach(struct monitor_link *link, const char *id, struct monitor_handles *handles, struct error *err);
/* For one that has run no command, on a host that `can_relimit`. After a failure, it must be destroyed. */
int monitor_relimit(struct monitor_link *link, const char *id, const struct monitor_limits *limits, struct error *err);
/* Returns once nothing runs and the files are on disk. Freezing or thawing twice does no harm. */
int monitor_freeze(struct monitor_link *link, const char *id, struct error *err);
int monitor_thaw(struct monitor_link *link, const char *id, struct error *err);
/* Ends every process and keeps the files, which are on disk when it returns. Works in any state. */
int monitor_stop(struct monitor_link *link, const char *id, struct error *err);
/* Returns once no process is left; the cgroups and files go soon after. An unknown id is no error. */
int monitor_destroy(struct monitor_link *link, const char *id, struct error *err);
int monitor_usage(struct monitor_link *link, const char *id, struct monitor_usage *usage, struct error *err);
