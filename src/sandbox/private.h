/*
 * The insides of sandboxes and their manager, for the files of this folder alone.
 *
 * A sandbox is in one of five states:
 *
 *	running, with processes     the usual one
 *	running, without            after a reboot of the host; its next use starts it from its files
 *	paused, with processes      frozen
 *	paused, on disk             its processes are saved, which only the monitor keeps a record of
 *	paused, without             after a pause without memory, a reboot, or the death of its guest
 *
 * Each change is made by the monitor first and recorded second. After a crash between the two, recovery brings
 * the sandbox back to what the record says, which is what the client was last told.
 *
 * Locks are taken in this order: a sandbox's `change`, its `history`, the manager's `lock`, the sandbox's `lock`.
 * Only the first two are held while waiting for another process or for the disk.
 */
#pragma once

#include <stdatomic.h>

#include "base/clock.h"
#include "gateway/gateway.h"
#include "sandbox/manager.h"
#include "sandbox/monitor_link.h"
#include "store/store.h"
#include "wire/guest.h"

#define MANAGER_BUCKETS 1024

struct sandbox {
	struct sandbox_record record;
	char tenant[OWNER_SIZE]; /* whose quota and secrets it uses */
	struct manager *manager;
	atomic_int references;
	atomic_bool awaits_first_use; /* of which its pool wants to hear */

	/* Under the manager's lock. */
	struct list in_manager;
	struct list in_bucket;
	bool listed; /* false while it is being made */
	bool live;   /* it counts against the cap */

	/* Under the keeper's lock. */
	bool settling;
	bool found_dead;
	int64_t retry_at;

	/* Held throughout a change of state. Writing the next fields takes both locks, and reading them either. */
	pthread_mutex_t change;
	pthread_mutex_t lock;
	struct sandbox_status status;
	struct monitor_handles handles;
	struct policy policy;
	bool gone;
	struct uplink *uplink; /* under `change` alone */

	/* In a cluster, under `change` alone. */
	char *archive;         /* the key of its files in the bucket, while they are up to date there */
	bool files_are_away;   /* they are nowhere else */
	bool defies_archiving; /* its files, as they were paused, cannot be packed */
	bool is_unsaved;       /* the record lags behind the status */
	bool is_admitted;      /* it may have a row among the admissions */

	int64_t unmovable_since; /* the memory saver's own: the time of a pause in which it failed to move to disk */

	/* Under `lock`. */
	bool reachable;     /* its guest may be dialled */
	uint64_t cut_count; /* tells a dial that traffic was cut while it connected */
	struct list connections;
	struct list unwritten_logs;
	size_t unwritten_count;

	/* Held while its log is written or its usage is sampled, and guards the rest. */
	pthread_mutex_t history;
	struct buffer samples; /* of struct sandbox_sample */
	uint64_t cpu_us;       /* what it had used at `cpu_time`, on the monotonic clock */
	int64_t cpu_time;
};

struct manager {
	struct manager_config config;
	struct store *store;
	struct keeper *keeper;
	struct recorder *recorder;
	struct pools *pools;
	struct memory_saver *memory_saver;
	atomic_bool closing;
	atomic_bool has_unwritten_logs;
	_Atomic int64_t memory_lasts_until; /* the host's, at the least */

	/* In a cluster. */
	struct depot *depot;
	atomic_bool is_draining;
	pthread_mutex_t arrivals; /* held while a record becomes this node's; taken before a sandbox's `change` */

	pthread_mutex_t lock;
	struct list sandboxes; /* holds a reference to each */
	struct list buckets[MANAGER_BUCKETS];
	size_t live_count;
};

/* sandbox.c */

/* Takes what `record` owns. */
struct sandbox *sandbox_new(struct manager *manager, struct sandbox_record *record);
/* Whether the host template is their only layer. */
bool settings_are_bare_host(const struct sandbox_settings *settings);
int sandbox_not_found(const char *id, struct error *err);
bool sandbox_is_reachable(struct sandbox *box);
void sandbox_admit_traffic(struct sandbox *box);
/* Sends new traffic to wait for `change`. */
void sandbox_hold_traffic(struct sandbox *box);
/* Shuts its connections down, and sends new traffic to wait for `change`. */
void sandbox_cut_traffic(struct sandbox *box);

/* manager.c */

/* Needs the manager's lock. The sandbox stays hidden until manager_show(). */
void manager_insert(struct manager *manager, struct sandbox *box);
/* Only while it is hidden. */
void manager_rename(struct manager *manager, struct sandbox *box, const char *id);
void manager_show(struct manager *manager, struct sandbox *box);
/* The two in one, for a sandbox that has a record already. */
void manager_enter(struct manager *manager, struct sandbox *box, const struct sandbox_status *status);
/* Whether it is in the table, even if hidden. */
bool manager_holds(struct manager *manager, const char *id);
void manager_remove(struct manager *manager, struct sandbox *box);
void manager_set_live(struct manager *manager, struct sandbox *box, bool live);
/* The same, for one who has the manager's lock. */
void manager_count_as(struct manager *manager, struct sandbox *box, bool live);

/* admission.c */

/* Counts it as live. Fails with ERROR_EXHAUSTED at a quota or the cap, and ERROR_UNAVAILABLE on a full host. */
int manager_admit(struct manager *manager, struct sandbox *box, struct error *err);
/* Fails as that does if the server or the host is full. */
int manager_check_room(struct manager *manager, struct error *err);
int manager_refuse_if_draining(const struct manager *manager, struct error *err);
/* These need `change`. They tell the cluster that the sandbox gets another id, or if it is no longer live. */
void admission_rename(const struct sandbox *box, const char *id);
void admission_end_if_idle(struct sandbox *box);

/* roaming.c: these need `change`, and the first three do nothing on a single machine. */

/* Stores its files, unless that was done or it is pinned. That leaves it frozen and cut off, unless it fails. */
int roaming_archive(struct sandbox *box, struct error *err);
int roaming_fetch(struct sandbox *box, struct error *err);
/* Before its processes may run again. */
int roaming_claim(struct sandbox *box, struct error *err);
/* After its resume could not be recorded: another node may yet start it from the archive. */
void roaming_undo_resume(struct sandbox *box);
int roaming_confirm(struct sandbox *box, struct error *err);
int roaming_set_free(struct sandbox *box, struct error *err);

/* secrets.c */

int secrets_open(struct manager *manager, struct error *err);
/* The gateway does not use the store afterwards. */
void secrets_close(struct manager *manager);

/* run.c: one start of a sandbox's processes. These need `change`. */

/*
 * These two start it with saved processes if `*restore`, and clear that if it came to start from its files instead.
 * The first takes those of its top layer, and the second its own.
 */
int run_create(struct sandbox *box, bool *restore, struct error *err);
int run_start(struct sandbox *box, bool *restore, struct error *err);
/* Has the monitor make it, with an empty disk and no processes. */
int run_create_stopped(struct sandbox *box, struct error *err);
/* Tells a running guest its variables again, for the commands to come. */
int run_refresh_variables(struct sandbox *box, struct error *err);
/* Starts a spare, which nothing watches or connects to the gateway. */
int run_create_early(struct sandbox *box, struct error *err);
int run_relimit_early(struct sandbox *early, const struct sandbox_settings *settings, struct error *err);
/* Does what run_create() would, with the processes of a spare that has its limits. */
int run_take_over(struct sandbox *box, struct sandbox *early, struct error *err);
/* Takes up the processes that an earlier server started, unless that was done. */
int run_attach(struct sandbox *box, struct error *err);
/* Lets go of the processes, and leaves them as they are. */
void run_release(struct sandbox *box);
int run_stop(struct sandbox *box, struct error *err);
/* Needs either lock. */
bool run_has_ended(const struct sandbox *box, int wait_ms);

/* lifecycle.c */

/* These need `change`. The status holds in memory even if it could not be stored. */
void sandbox_publish(struct sandbox *box, const struct sandbox_status *status);
int sandbox_store_status(struct sandbox *box, struct sandbox_status status, struct error *err);
int sandbox_save(struct sandbox *box, const struct sandbox_status *status, struct error *err);
/* Marks it as gone, and removes its record. */
void sandbox_forget(struct sandbox *box);
/* Pauses a running one without storing it for other nodes. */
int sandbox_pause_here(struct sandbox *box, bool keep_memory, struct error *err);
/* Ends its processes, removes its files and forgets it. */
int sandbox_destroy(struct sandbox *box, const char *reason, struct error *err);

/* The slow part of sandbox_ready(). */
int sandbox_wake(struct sandbox *box, struct error *err);
/* When it next needs sandbox_settle(). */
int64_t sandbox_due(const struct sandbox_status *status);
/* Acts on its guest's death and on the end of its time, if either has come. */
int sandbox_settle(struct sandbox *box, struct error *err);

/* recovery.c */

/* Loads the records, and brings the monitor's sandboxes into line with them. */
int manager_recover(struct manager *manager, struct error *err);

/* image_files.c */

void image_add_to_identity(const struct sandbox *box, struct guest_identity *identity);

/* network.c: a sandbox's link to the gateway. These need `change`. */

/* Takes the listeners out of `handles`. */
int network_attach(struct sandbox *box, struct monitor_handles *handles, struct error *err);
void network_detach(struct sandbox *box);
/* Has the monitor put the gateway's files in the host layer. */
void network_share_files(struct manager *manager);
/* Adds the files and variables that a sandbox needs in order to use the network. */
void network_add_to_identity(const struct sandbox *box, struct guest_identity *identity);
