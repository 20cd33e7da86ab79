/*
 * All of the monitor's sandboxes, and the jobs that work on them. A sandbox has at most one job at a time. Three more
 * work for all: they empty the trash, turn images to direct I/O, and watch the limits that the kernel does not enforce.
 */
#pragma once

#include "base/clock.h"
#include "monitor/box.h"
#include "monitor/host.h"
#include "monitor/reserve.h"

#define FLEET_ANSWER_TIME_MAX (5 * SECOND_MS)
#define FLEET_BUCKETS 1024

struct fleet {
	struct host host;
	bool was_greeted;
	struct list boxes;
	struct list buckets[FLEET_BUCKETS];
	int deaths;            /* an epoll of the guests' pidfds */
	struct list creations; /* start.c's, the oldest first */
	int creation_count;
	int channels;         /* an epoll of theirs */
	uint32_t next_owner;  /* modulo IDS_COUNT */
	uint32_t free_owners; /* from that one on */
	struct list kills;    /* kills.c's, which wait for the next burial */
	int64_t burial_time;
	pid_t sweeper;
	bool has_trash;
	int64_t next_sweep;
	int64_t direct_time; /* when the next images go direct */
	bool closing;
	enum room room;    /* as last seen */
	int64_t look_time; /* when that could have changed */
	bool ever_watched; /* if not, a large fleet is spared being looked over at each request */
	pid_t watcher;
	int64_t watch_time; /* when the watcher started, or else when it is due */
};

typedef int fleet_work(const struct box *box, struct error *err);

/* Adopts what earlier monitors left, and removes what they left half made. */
int fleet_open(struct fleet *fleet, const char *guest_path, const char *cgroup_root, struct error *err);
/* Has the last jobs started by the next fleet_tend(). */
void fleet_wind_down(struct fleet *fleet);
/* Leaves running sandboxes to the next monitor. */
void fleet_close(struct fleet *fleet);

void fleet_add(struct fleet *fleet, struct box *box);
struct box *fleet_find(struct fleet *fleet, const char *id);
/* From now on, the guest's end is noticed. */
int fleet_watch_guest(struct fleet *fleet, struct box *box, struct error *err);
void fleet_release_guest(struct fleet *fleet, struct box *box);
/* Frees a box whose files are in the trash. */
void fleet_forget(struct fleet *fleet, struct box *box);

/* Sends an empty message of this type or the error, and hangs up, unless *client is -1. */
void fleet_answer(int *client, uint16_t type, int result, const struct error *err);
/* Does `work` in a job, which answers `client` (unless that is -1) with an empty message of this type, or its error. */
int fleet_start_job(struct box *box, fleet_work *work, int client, uint16_t type, struct error *err);
/* If the guest has ended, lets go of it and starts the job that cleans up. Call it before looking at a box. */
void fleet_settle(struct fleet *fleet, struct box *box);

/* Handles ended children. Linux looks at every guest for that, so call it only after a SIGCHLD. */
void fleet_reap(struct fleet *fleet);
/* Handles ended guests, and starts what is due. */
void fleet_tend(struct fleet *fleet);
/* When fleet_tend() is due, if no child or guest ends before. */
int64_t fleet_next_duty(const struct fleet *fleet);
/* Whether any runs or is about to. */
bool fleet_has_jobs(const struct fleet *fleet);
bool fleet_has_live_boxes(const struct fleet *fleet);
