#include "monitor/start.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "base/log.h"
#include "monitor/boot.h"
#include "monitor/checkpoint.h"
#include "monitor/lifecycle.h"

/* Each waits often, for the disk or the kernel. More would only delay each other. */
#define CREATIONS_PER_CPU 4

/* How many ids in a row, from the next, no live sandbox has. */
static uint32_t count_free_owners(struct fleet *fleet)
{
	uint32_t count = IDS_COUNT;

	list_for_each (box, &fleet->boxes, struct box, link)
		if (box_is_live(box))
			count = MIN(count, (box->owner + IDS_COUNT - fleet->next_owner) % IDS_COUNT);
	return count;
}

static uint32_t pick_owner(struct fleet *fleet)
{
	for (int tries = 0; !fleet->free_owners && tries < IDS_COUNT; tries++)
		if (!(fleet->free_owners = count_free_owners(fleet)))
			fleet->next_owner++;
	fleet->free_owners -= fleet->free_owners > 0;
	return fleet->next_owner++ % IDS_COUNT;
}

static struct boot *begin_boot(struct fleet *fleet, struct box *box, struct error *err)
{
	box->owner = pick_owner(fleet);
	return boot_begin(box, &fleet->host, fleet->creation_count > 0, err);
}

static int finish_boot(struct fleet *fleet, struct box *box, struct boot *boot, struct error *err)
{
	int result;

	while ((result = boot_step(boot, err)) == BOOT_GOES_ON)
		;
	return result < 0 ? -1 : fleet_watch_guest(fleet, box, err);
}

/* A failed start is rare and quick to clear away, so no job is needed. */
static int undo_start(struct fleet *fleet, struct box *box, fleet_work *undo, struct error *err)
{
	struct error failure;

	/* A file that the monitor misses, or may not write, must not pass for the caller's mistake. */
	if (err->errnum && err->kind != ERROR_DISK_FULL && err->kind != ERROR_EXHAUSTED)
		err->kind = ERROR_INTERNAL;
	if (err->kind == ERROR_DISCONNECTED)
		error_fill(err, ERROR_INTERNAL, "the guest died while it was being set up");
	if (undo(box, &failure) < 0)
		log_warn("%s", failure.message);
	fleet_release_guest(fleet, box);
	error_prefix(err, "start sandbox %s", box->id);
	log_warn("%s", err->message);
	return -1;
}

int start_stopped(struct fleet *fleet, struct box *box, struct error *err)
{
	if (reserve_check(&fleet->host.disk_reserve, err) < 0 || checkpoint_drop(box, err) < 0)
		return -1;

	CLEANUP(boot_freep) struct boot *boot = begin_boot(fleet, box, err);
	return !boot || finish_boot(fleet, box, boot, err) < 0 ? undo_start(fleet, box, lifecycle_end, err) : 0;
}

static int make_disk(struct fleet *fleet, struct box *box, bool will_start, struct error *err)
{
	box->has_image = fleet->host.has_images;
	box->lacks_image = box->has_image && will_start;
	if (!box->has_image)
		return mkdir(box_path(box, BOX_DISK).text, 0700) < 0 ? error_errno(err, "make its disk") : 0;
	if (will_start)
		return 0;

	int blank = blanks_find(&fleet->host.blanks, box->spec.limits.disk_mb, err);
	return blank < 0 ? -1 : image_create(blank, box_path(box, BOX_IMAGE).text, box->spec.limits.disk_mb, err);
}

/* A sandbox whose start is under way, and who waits for it. */
struct creation {
	struct list link;
	struct box *box;
	struct boot *boot;
	int client;
};

static void creation_free(struct creation *creation)
{
	list_remove(&creation->link);
	boot_freep(&creation->boot);
	close_fd(&creation->client);
	free(creation);
}
DEFINE_CLEANUP(struct creation *, creation_free)

static int undo_creation(struct fleet *fleet, struct box *box, struct error *err)
{
	undo_start(fleet, box, lifecycle_discard, err);
	fleet_forget(fleet, box);
	return -1;
}

/* If nobody hears of it, nobody would remove it. */
static int announce(const struct box *box, int client, uint16_t type, struct error *err)
{
	auto_message handles = {.type = type};

	monitor_put_handles(&handles, &box->handles);
	return box_save_spec(box, err) < 0 ? -1
	                                   : message_send(client, &handles, deadline_in(FLEET_ANSWER_TIME_MAX), err);
}

static void advance(struct fleet *fleet, struct creation *creation)
{
	struct box *box = creation->box;
	struct error err;
	int result = boot_step(creation->boot, &err);

	if (result == BOOT_GOES_ON)
		return;
	/* Children have copies of the channel for a moment, so closing it would not take it out of the epoll. */
	epoll_ctl(fleet->channels, EPOLL_CTL_DEL, boot_channel(creation->boot), NULL);
	box->is_being_made = false;
	if (result < 0 || fleet_watch_guest(fleet, box, &err) < 0 ||
	    announce(box, creation->client, MONITOR_CREATE, &err) < 0)
		fleet_answer(&creation->client, MONITOR_CREATE, undo_creation(fleet, box, &err), &err);
	creation_free(creation);
	fleet->creation_count--;
}

void start_tend(struct fleet *fleet)
{
	struct epoll_event event;

	while (fleet->creation_count > 0 && epoll_wait(fleet->channels, &event, 1, 0) > 0)
		advance(fleet, event.data.ptr);
	list_for_each (creation, &fleet->creations, struct creation, link)
		if (deadline_passed(boot_deadline(creation->boot)))
			advance(fleet, creation);
}

int64_t start_next_duty(const struct fleet *fleet)
{
	const struct creation *oldest = list_first(&fleet->creations, struct creation, link);

	return oldest ? boot_deadline(oldest->boot) : NO_DEADLINE;
}

static int begin_creation(struct fleet *fleet, struct box *box, int client, struct error *err)
{
	CLEANUP(creation_freep) struct creation *creation = xnew(struct creation);
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = creation};

	*creation = (struct creation){LIST_INIT(creation->link), box, .client = fcntl(client, F_DUPFD_CLOEXEC, 0)};
	if (creation->client < 0)
		return error_errno(err, "keep the connection");
	creation->boot = begin_boot(fleet, box, err);
	if (!creation->boot)
		return -1;
	if (epoll_ctl(fleet->channels, EPOLL_CTL_ADD, boot_channel(creation->boot), &event) < 0)
		return error_errno(err, "watch the start");
	box->is_being_made = true;
	list_append(&fleet->creations, &take_ptr(creation)->link);
	fleet->creation_count++;
	return 0;
}

bool start_has_room(const struct fleet *fleet)
{
	return fleet->creation_count < CREATIONS_PER_CPU * CPU_COUNT(&fleet->host.cpus);
}

int start_new(struct fleet *fleet, const char *id, struct monitor_spec *spec, int client, uint16_t type,
              struct error *err)
{
	CLEANUP(box_freep) struct box *new_box = box_new(id);
	bool start = type == MONITOR_CREATE;

	new_box->spec = *spec;
	*spec = (struct monitor_spec){0};
	if (reserve_check(&fleet->host.disk_reserve, err) < 0)
		return -1;
	if (mkdir(box_path(new_box, "").text, 0700) < 0)
		return error_errno(err, "make the folder of sandbox %s", id);

	struct box *box = take_ptr(new_box);
	fleet_add(fleet, box);
	if (make_disk(fleet, box, start, err) < 0 ||
	    (start ? begin_creation(fleet, box, client, err) : announce(box, client, type, err)) < 0)
		return undo_creation(fleet, box, err);
	return 0;
}
