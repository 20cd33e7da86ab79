#include "monitor/fleet.h"

#include <linux/fs.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "monitor/checkpoint.h"
#include "monitor/criu.h"
#include "monitor/disk.h"
#include "monitor/growth.h"
#include "monitor/job.h"
#include "monitor/kernel.h"
#include "monitor/kills.h"
#include "monitor/layer_store.h"
#include "monitor/layers.h"
#include "monitor/lifecycle.h"
#include "monitor/start.h"
#include "monitor/usage.h"

/* A job costs a fork, so these come in batches. A sandbox that ends within the first never reaches the disk. */
#define CACHED_START_MS 500
#define BATCH_MS 250
/* The watcher rests this many times as long as it worked, within these bounds. */
#define WATCH_REST_FACTOR 10
#define WATCH_REST_MIN (SECOND_MS / 2)
#define WATCH_REST_MAX (10 * SECOND_MS)

static struct list *bucket_of(struct fleet *fleet, const char *id)
{
	return &fleet->buckets[monitor_hash_id(id) % FLEET_BUCKETS];
}

void fleet_add(struct fleet *fleet, struct box *box)
{
	list_append(&fleet->boxes, &box->link);
	list_append(bucket_of(fleet, box->id), &box->in_bucket);
}

struct box *fleet_find(struct fleet *fleet, const char *id)
{
	struct list *bucket = bucket_of(fleet, id);

	list_for_each (box, bucket, struct box, in_bucket)
		if (text_equal(box->id, id))
			return box;
	return NULL;
}

void fleet_answer(int *client, uint16_t type, int result, const struct error *err)
{
	struct error ignored;

	if (*client >= 0 && result < 0)
		message_send_error(*client, err, deadline_in(FLEET_ANSWER_TIME_MAX), &ignored);
	else if (*client >= 0)
		message_send_empty(*client, type, deadline_in(FLEET_ANSWER_TIME_MAX), &ignored);
	close_fd(client);
}

int fleet_start_job(struct box *box, fleet_work *work, int client, uint16_t type, struct error *err)
{
	const int keep[] = {client, box->handles.pidfd};
	pid_t job = job_fork(keep, ARRAY_SIZE(keep), err);

	if (job != 0) {
		box->job = MAX(job, 0);
		return job < 0 ? -1 : 0;
	}

	int result = work(box, err);
	fleet_answer(&client, type, result, err);
	job_exit(result, err);
}

static void start_chore(struct box *box, fleet_work *work)
{
	struct error err;

	if (fleet_start_job(box, work, -1, 0, &err) < 0)
		log_warn("clean up after sandbox %s: %s", box->id, err.message);
}

int fleet_watch_guest(struct fleet *fleet, struct box *box, struct error *err)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT, .data.ptr = box};

	job_put_aside(&box->handles.pidfd);
	job_put_aside(&box->handles.guest_socket);
	for (size_t i = 0; i < MONITOR_LISTENERS_MAX; i++)
		job_put_aside(&box->handles.listeners[i]);
	growth_begin(box);
	if (epoll_ctl(fleet->deaths, EPOLL_CTL_ADD, box->handles.pidfd, &event) < 0)
		return error_errno(err, "watch the guest");
	fleet->ever_watched |= usage_needs_watching(box);
	if (box->has_image) {
		box->cached_until = deadline_in(CACHED_START_MS);
		fleet->direct_time = MIN(fleet->direct_time, box->cached_until);
	}
	return 0;
}

/* Others have copies of the pidfd, so closing it would not take it out of the epoll. */
void fleet_release_guest(struct fleet *fleet, struct box *box)
{
	epoll_ctl(fleet->deaths, EPOLL_CTL_DEL, box->handles.pidfd, NULL);
	monitor_handles_close(&box->handles);
	box->cached_until = 0;
}

void fleet_settle(struct fleet *fleet, struct box *box)
{
	if (!box_is_live(box) || !kernel_process_ended(box->handles.pidfd))
		return;
	if (box->kill)
		kills_answer(box);
	if (box_is_busy(box))
		return;
	fleet_release_guest(fleet, box);
	if (box_has(box, BOX_RUN)) {
		log_info("the guest of sandbox %s has ended", box->id);
		start_chore(box, lifecycle_end);
	}
}

void fleet_forget(struct fleet *fleet, struct box *box)
{
	fleet_release_guest(fleet, box);
	box_free(box);
	fleet->has_trash = true;
}

static bool uses_layer(struct fleet *fleet, const char *name)
{
	list_for_each (box, &fleet->boxes, struct box, link)
		if ((box_is_live(box) || box->job) && text_equal(box->host_layer, name))
			return true;
	return false;
}

/* Host layers are quick to make again, and without root they are files that their user could not delete. */
static void discard_idle_host_layers(struct fleet *fleet, const char *spared)
{
	auto_strings names = {0};
	struct error err;

	folder_list(AT_FDCWD, LAYERS_FOLDER, &names, &err);
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];
		auto_free char *path = xasprintf("%s/%s", LAYERS_FOLDER, name);

		if (host_layer_is(name) && !text_equal(name, spared) && !uses_layer(fleet, name) &&
		    trash_put(path, &err) < 0)
			log_warn("%s", err.message);
	}
}

static void start_sweeper(struct fleet *fleet)
{
	auto_free char *current = host_layer_name();
	struct error err;

	discard_idle_host_layers(fleet, fleet->closing ? NULL : current);
	fleet->has_trash = false;
	fleet->next_sweep = deadline_in(BATCH_MS);

	pid_t job = job_fork(NULL, 0, &err);
	if (job == 0)
		job_exit(trash_empty(&err), &err);
	if (job < 0)
		log_warn("empty the trash: %s", err.message);
	fleet->sweeper = MAX(job, 0);
}

static int64_t next_sweep(const struct fleet *fleet)
{
	if (!fleet->has_trash || fleet->sweeper)
		return NO_DEADLINE;
	return fleet->closing ? 0 : fleet->next_sweep;
}

static void start_going_direct(struct fleet *fleet)
{
	auto_buffer pidfds = {0};
	int64_t now = clock_monotonic_ms();
	struct error err;

	list_for_each (box, &fleet->boxes, struct box, link)
		if (box->cached_until && box->cached_until <= now)
			buffer_add(&pidfds, &box->handles.pidfd, sizeof(int));

	pid_t job = pidfds.size ? job_fork((const void *)pidfds.data, pidfds.size / sizeof(int), &err) : -1;
	fleet->direct_time = NO_DEADLINE;
	list_for_each (box, &fleet->boxes, struct box, link) {
		bool is_due = box->cached_until && box->cached_until <= now;

		if (is_due && job == 0)
			disk_go_direct(box);
		if (is_due && job > 0)
			box->cached_until = 0;
		if (box->cached_until)
			fleet->direct_time = now + BATCH_MS;
	}
	if (job == 0)
		job_exit(0, &err);
}

static bool is_watched(const struct box *box)
{
	return box_is_live(box) && usage_needs_watching(box);
}

static void start_watcher(struct fleet *fleet)
{
	auto_buffer pidfds = {0};
	bool any_runs = false;
	struct error err;

	list_for_each (box, &fleet->boxes, struct box, link)
		if (is_watched(box)) {
			buffer_add(&pidfds, &box->handles.pidfd, sizeof(int));
			any_runs |= !box_has(box, BOX_FROZEN);
		}

	pid_t job = any_runs ? job_fork((const void *)pidfds.data, pidfds.size / sizeof(int), &err) : -1;
	if (job == 0) {
		list_for_each (box, &fleet->boxes, struct box, link)
			if (is_watched(box) && !box_has(box, BOX_FROZEN))
				usage_watch(box, &fleet->host.disk_reserve);
		job_exit(0, &err);
	}
	fleet->watcher = MAX(job, 0);
	fleet->watch_time = deadline_in(job < 0 ? WATCH_REST_MIN : 0);
}

static void adopt_if_restored(struct fleet *fleet, struct box *box)
{
	struct error err;

	if (box_is_live(box) || !box_has(box, BOX_RUN))
		return;
	if (box_adopt(box, &err) < 0 || (box_is_live(box) && fleet_watch_guest(fleet, box, &err) < 0))
		log_warn("take up sandbox %s: %s", box->id, err.message);
}

static void finish_job(struct fleet *fleet, pid_t pid)
{
	if (pid == fleet->sweeper)
		fleet->sweeper = 0;
	if (pid == fleet->watcher) {
		int64_t rest = (clock_monotonic_ms() - fleet->watch_time) * WATCH_REST_FACTOR;

		fleet->watcher = 0;
		fleet->watch_time = deadline_in(MIN(MAX(rest, WATCH_REST_MIN), WATCH_REST_MAX));
	}
	list_for_each (box, &fleet->boxes, struct box, link) {
		if (box->job != pid)
			continue;
		box->job = 0;
		fleet->has_trash |= box->was_on_disk || fleet->closing; /* the job kept its host layer */
		box->was_on_disk = false;
		adopt_if_restored(fleet, box);
		if (box_has(box, ""))
			fleet_settle(fleet, box);
		else
			fleet_forget(fleet, box);
	}
}

static bool any_box(const struct fleet *fleet, bool (*is)(const struct box *box))
{
	list_for_each (box, &fleet->boxes, struct box, link)
		if (is(box))
			return true;
	return false;
}

static int64_t next_watch(const struct fleet *fleet)
{
	if (fleet->watcher || fleet->closing || !fleet->ever_watched)
		return NO_DEADLINE;
	return any_box(fleet, is_watched) ? fleet->watch_time : NO_DEADLINE;
}

/* The watcher finds who is to blame, but a sandbox can make that slow. So at the last, all are stopped. */
static void guard_reserve(struct fleet *fleet)
{
	struct reserve *reserve = &fleet->host.disk_reserve;
	enum room before = fleet->room;

	fleet->room = reserve_room(reserve);
	if (deadline_passed(fleet->look_time) || fleet->room > before) {
		growth_look(&fleet->boxes, reserve);
		fleet->look_time = reserve_next_look(reserve);
		fleet->room = reserve_room(reserve);
	}
	if (fleet->room > before && !fleet->watcher)
		fleet->watch_time = deadline_in(0);
	if (fleet->room != ROOM_NONE)
		return;
	list_for_each (box, &fleet->boxes, struct box, link)
		if (box_state(box) == MONITOR_RUNNING) {
			log_warn("stopping sandbox %s, as the host's disk is down to its reserve", box->id);
			kernel_signal(box->handles.pidfd, SIGKILL);
		}
}

int64_t fleet_next_duty(const struct fleet *fleet)
{
	bool room_may_change = fleet->host.disk_reserve.unwritten > 0 || fleet_has_live_boxes(fleet);
	int64_t next_look = room_may_change ? fleet->look_time : NO_DEADLINE;
	int64_t watch = next_watch(fleet), sweep = next_sweep(fleet);
	int64_t start = start_next_duty(fleet), burial = kills_next_duty(fleet);

	return MIN(MIN(MIN(watch, next_look), MIN(sweep, fleet->direct_time)), MIN(start, burial));
}

void fleet_reap(struct fleet *fleet)
{
	for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
		finish_job(fleet, pid);
}

void fleet_tend(struct fleet *fleet)
{
	struct epoll_event event;

	start_tend(fleet);
	while (epoll_wait(fleet->deaths, &event, 1, 0) > 0)
		fleet_settle(fleet, event.data.ptr);
	kills_tend(fleet);
	if (deadline_passed(next_sweep(fleet)))
		start_sweeper(fleet);
	if (deadline_passed(fleet->direct_time))
		start_going_direct(fleet);
	guard_reserve(fleet);
	if (deadline_passed(next_watch(fleet)))
		start_watcher(fleet);
}

bool fleet_has_jobs(const struct fleet *fleet)
{
	return fleet->has_trash || fleet->sweeper || fleet->watcher || any_box(fleet, box_is_busy);
}

bool fleet_has_live_boxes(const struct fleet *fleet)
{
	return any_box(fleet, box_is_live);
}

static int load_boxes(struct fleet *fleet, struct error *err)
{
	auto_strings ids = {0};

	if (folder_list(AT_FDCWD, BOXES_FOLDER, &ids, err) < 0)
		return -1;
	for (size_t i = 0; i < ids.count; i++) {
		if (!monitor_id_is_valid(ids.items[i]))
			continue;

		struct box *box = box_load(ids.items[i], err);
		if (!box)
			return error_wrap(err, "recover sandbox %s", ids.items[i]);
		fleet_add(fleet, box);
	}
	return 0;
}

static int open_host(struct fleet *fleet, const char *guest_path, const char *cgroup_root, struct error *err)
{
	auto_close int earlier = -1;

	list_for_each (box, &fleet->boxes, struct box, link)
		if (earlier < 0 && box_is_live(box) &&
		    ids_find_earlier_namespace(box->pid, box->handles.pidfd, &earlier, err) < 0)
			return -1;
	return host_open(&fleet->host, guest_path, cgroup_root, earlier, err);
}

static int await_criu(const struct box *box, struct error *err)
{
	if (criu_await_idle(box, err) < 0)
		return -1;
	return box_is_live(box) ? 0 : lifecycle_end(box, err);
}

static int recover(struct fleet *fleet, struct box *box, struct error *err)
{
	if (box_is_live(box) && fleet_watch_guest(fleet, box, err) < 0)
		return -1;
	if (!box_has(box, BOX_SPEC)) {
		log_info("removing sandbox %s, which was half made or half destroyed", box->id);
		return fleet_start_job(box, lifecycle_discard, -1, 0, err);
	}
	if (criu_is_busy(box))
		return fleet_start_job(box, await_criu, -1, 0, err);
	return !box_is_live(box) && box_has(box, BOX_RUN) ? fleet_start_job(box, lifecycle_end, -1, 0, err) : 0;
}

/*
 * Has ext4 spread the sandboxes' folders over the disk. Without a journal, it passes over each lately freed inode of a
 * group whenever it makes a file there, which in one shared group soon takes longer than the rest of a start.
 */
static void spread_boxes(void)
{
	auto_close int folder = open(BOXES_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int flags;

	if (folder >= 0 && ioctl(folder, FS_IOC_GETFLAGS, &flags) == 0)
		ioctl(folder, FS_IOC_SETFLAGS, &(int){flags | FS_TOPDIR_FL});
}

int fleet_open(struct fleet *fleet, const char *guest_path, const char *cgroup_root, struct error *err)
{
	static const char *const folders[] = {BOXES_FOLDER, LAYERS_FOLDER, TRASH_FOLDER, IMAGE_MOUNT_POINT,
	                                      TREE_MOUNT_POINT};

	*fleet = (struct fleet){.host.guest = -1,
	                        .deaths = epoll_create1(EPOLL_CLOEXEC),
	                        .has_trash = true,
	                        .direct_time = NO_DEADLINE};
	fleet->channels = epoll_create1(EPOLL_CLOEXEC);
	list_init(&fleet->boxes);
	for (size_t i = 0; i < FLEET_BUCKETS; i++)
		list_init(&fleet->buckets[i]);
	list_init(&fleet->creations);
	list_init(&fleet->kills);
	random_bytes(&fleet->next_owner, sizeof(fleet->next_owner));
	if (fleet->deaths < 0 || fleet->channels < 0)
		return error_errno(err, "make an epoll");
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (folder_make(AT_FDCWD, folders[i], 0700, err) < 0)
			return -1;
	spread_boxes();
	if (load_boxes(fleet, err) < 0 || open_host(fleet, guest_path, cgroup_root, err) < 0 ||
	    trash_put(DRAFTS_FOLDER, err) < 0)
		return -1;
	list_for_each (box, &fleet->boxes, struct box, link)
		if (recover(fleet, box, err) < 0)
			return -1;
	return 0;
}

void fleet_wind_down(struct fleet *fleet)
{
	fleet->closing = fleet->has_trash = true;
	fleet->burial_time = 0;
}

void fleet_close(struct fleet *fleet)
{
	list_for_each (box, &fleet->boxes, struct box, link)
		box_free(box);
	host_close(&fleet->host);
	close_fd(&fleet->deaths);
	close_fd(&fleet->channels);
}
