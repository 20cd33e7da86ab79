#include "monitor/kills.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/log.h"
#include "monitor/job.h"
#include "monitor/lifecycle.h"

/* The kills of this long share a fork, and a short burst of sandboxes is over before it. */
#define BURIAL_DELAY_MS 250

struct kill {
	struct list link;
	struct box *box;
	int client; /* -1 once answered */
	int mounts; /* its mount namespace, or -1. Whoever lets go of that last has to wait for the disk. */
};

static void hand_over(struct kill *kill, pid_t job)
{
	list_remove(&kill->link);
	close_fd(&kill->client);
	close_fd(&kill->mounts);
	kill->box->kill = NULL;
	kill->box->job = job;
	free(kill);
}

/* The answer has to wait until the host's files are handed back, but not for the unmounting at the job's end. */
static int discard_with_shares(const struct box *box, struct error *err)
{
	(void)box_open_mounts(box);
	return lifecycle_discard(box, err);
}

int kills_begin(struct fleet *fleet, struct box *box, int client, struct error *err)
{
	if (box->spec.shares.count > 0)
		return fleet_start_job(box, discard_with_shares, client, MONITOR_DESTROY, err);

	auto_close int own_client = fcntl(client, F_DUPFD_CLOEXEC, 0);
	auto_close int mounts = box_open_mounts(box);
	/* Out of descriptors, which only a kill will cure. */
	if (own_client < 0)
		return fleet_start_job(box, lifecycle_discard, client, MONITOR_DESTROY, err);
	if (lifecycle_condemn(box, err) < 0)
		return -1;

	if (list_is_empty(&fleet->kills))
		fleet->burial_time = deadline_in(BURIAL_DELAY_MS);
	box->kill = xnew(struct kill);
	*box->kill = (struct kill){.box = box, .client = take_fd(&own_client), .mounts = take_fd(&mounts)};
	list_append(&fleet->kills, &box->kill->link);
	if (!box_is_live(box))
		kills_answer(box);
	return 0;
}

void kills_answer(struct box *box)
{
	fleet_answer(&box->kill->client, MONITOR_DESTROY, 0, NULL);
}

/* `released` ends once the monitor has let go of the mounts, which leaves them to this job's exit. */
static _Noreturn void bury(struct list *kills, int released)
{
	struct error err;

	list_for_each (kill, kills, struct kill, link) {
		int result = lifecycle_discard(kill->box, &err);

		if (result < 0)
			log_warn("%s", err.message);
		fleet_answer(&kill->client, MONITOR_DESTROY, result, &err);
	}
	io_read(released, &(char){0}, 1, NO_DEADLINE, &err);
	job_exit(0, &err);
}

static pid_t fork_burial(struct list *kills, int released, struct error *err)
{
	auto_buffer keep = {0};

	buffer_add(&keep, &released, sizeof(released));
	list_for_each (kill, kills, struct kill, link) {
		const int fds[] = {kill->client, kill->mounts, kill->box->handles.pidfd};

		buffer_add(&keep, fds, sizeof(fds));
	}
	return job_fork((const void *)keep.data, keep.size / sizeof(int), err);
}

/* Empties the list, unless it fails. */
static int start_burial(struct list *kills, struct error *err)
{
	int ends[2] = {-1, -1};

	/* Without a descriptor to spare, it goes on without the pipe. */
	(void)!pipe2(ends, O_CLOEXEC);

	pid_t job = fork_burial(kills, ends[0], err);
	if (job == 0)
		bury(kills, ends[0]);
	if (job > 0)
		list_for_each (kill, kills, struct kill, link)
			hand_over(kill, job);
	close_fd(&ends[0]);
	close_fd(&ends[1]);
	return job < 0 ? -1 : 0;
}

/* Processes may take minutes to end, so a sandbox that still has some gets a burial of its own. */
static int bury_apart(struct list *kills, struct kill *kill, struct error *err)
{
	struct list alone = LIST_INIT(alone);

	list_remove(&kill->link);
	list_append(&alone, &kill->link);
	if (start_burial(&alone, err) == 0)
		return 0;
	list_remove(&kill->link);
	list_append(kills, &kill->link);
	return -1;
}

static int bury_all(struct list *kills, struct error *err)
{
	list_for_each (kill, kills, struct kill, link)
		if (kill->client >= 0 && bury_apart(kills, kill, err) < 0)
			return -1;
	return list_is_empty(kills) ? 0 : start_burial(kills, err);
}

void kills_tend(struct fleet *fleet)
{
	struct error err;

	if (!deadline_passed(kills_next_duty(fleet)) || bury_all(&fleet->kills, &err) == 0)
		return;
	log_warn("clean up after killed sandboxes: %s", err.message);
	fleet->burial_time = deadline_in(SECOND_MS);
}

int64_t kills_next_duty(const struct fleet *fleet)
{
	return list_is_empty(&fleet->kills) ? NO_DEADLINE : fleet->burial_time;
}
