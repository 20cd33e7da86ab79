/* A sandbox's references, and the traffic to its guest. */
#include <fcntl.h>
#include <sys/socket.h>

#include "base/socket.h"
#include "base/text.h"
#include "sandbox/guest_link.h"
#include "sandbox/journal.h"
#include "sandbox/memory_saver.h"
#include "sandbox/private.h"

/* A guest's sockets close a moment before the kernel reports its end. */
#define DYING_MS 1000

struct sandbox *sandbox_new(struct manager *manager, struct sandbox_record *record)
{
	struct sandbox *box = xnew(struct sandbox);

	box->record = *record;
	*record = (struct sandbox_record){0};
	text_copy(box->tenant, sizeof(box->tenant), box->record.owner);
	box->manager = manager;
	box->references = 1;
	box->handles = MONITOR_HANDLES_NONE;
	list_init(&box->in_manager);
	list_init(&box->in_bucket);
	list_init(&box->connections);
	list_init(&box->unwritten_logs);
	pthread_mutex_init(&box->change, NULL);
	pthread_mutex_init(&box->lock, NULL);
	pthread_mutex_init(&box->history, NULL);
	return box;
}

struct sandbox *sandbox_ref(struct sandbox *box)
{
	box->references++;
	return box;
}

void sandbox_unref(struct sandbox *box)
{
	if (--box->references > 0)
		return;
	journal_discard(box);
	buffer_free(&box->samples);
	free(box->archive);
	policy_free(&box->policy);
	sandbox_record_free(&box->record);
	pthread_mutex_destroy(&box->change);
	pthread_mutex_destroy(&box->lock);
	pthread_mutex_destroy(&box->history);
	free(box);
}

const struct sandbox_record *sandbox_record(const struct sandbox *box)
{
	return &box->record;
}

const char *sandbox_id(const struct sandbox *box)
{
	return box->record.id;
}

struct sandbox_status sandbox_status(struct sandbox *box)
{
	lock_scope(&box->lock);
	return box->status;
}

bool sandbox_is_running(struct sandbox *box)
{
	lock_scope(&box->lock);
	return !box->gone && !box->status.paused;
}

bool settings_are_bare_host(const struct sandbox_settings *settings)
{
	return settings->layers.count == 1 && strings_contain(&settings->layers, MONITOR_HOST_LAYER);
}

int sandbox_not_found(const char *id, struct error *err)
{
	return error_set(
		err, ERROR_NOT_FOUND,
		"sandbox \"%.100s\" was not found; it may have timed out or been killed (\"cubby ls\" lists them)", id);
}

void sandbox_admit_traffic(struct sandbox *box)
{
	lock_scope(&box->lock);
	box->reachable = !box->manager->closing;
}

void sandbox_hold_traffic(struct sandbox *box)
{
	lock_scope(&box->lock);
	box->reachable = false;
}

void sandbox_cut_traffic(struct sandbox *box)
{
	lock_scope(&box->lock);
	box->reachable = false;
	box->cut_count++;
	list_for_each (connection, &box->connections, struct guest_connection, link) {
		connection->cut = true;
		shutdown(connection->fd, SHUT_RDWR);
		list_remove(&connection->link);
	}
}

bool sandbox_is_reachable(struct sandbox *box)
{
	lock_scope(&box->lock);
	return box->reachable;
}

int sandbox_ready(struct sandbox *box, struct error *err)
{
	return sandbox_is_reachable(box) ? 0 : sandbox_wake(box, err);
}

static int stopped_running(const struct sandbox *box, struct error *err)
{
	return error_set(err, ERROR_NOT_FOUND, "sandbox %s stopped running", sandbox_id(box));
}

/* Connecting may wait, so it happens outside the lock, on a copy of the descriptor. */
static int connect_to_guest(struct sandbox *box, struct guest_connection *connection, struct error *err)
{
	auto_close int guest = -1;
	uint64_t cut_count;

	{
		lock_scope(&box->lock);
		if (!box->reachable)
			return stopped_running(box, err);
		cut_count = box->cut_count;
		guest = fcntl(box->handles.guest_socket, F_DUPFD_CLOEXEC, 0);
		if (guest < 0)
			return error_errno(err, "reach sandbox %s", sandbox_id(box));
	}

	auto_close int fd = socket_connect_path_fd(guest, deadline_in(GUEST_PATIENCE_MS), err);
	lock_scope(&box->lock);
	if (box->cut_count != cut_count)
		return stopped_running(box, err);
	if (fd < 0)
		return error_wrap(err, "reach sandbox %s", sandbox_id(box));
	*connection = (struct guest_connection){.fd = take_fd(&fd), .box = sandbox_ref(box)};
	list_append(&box->connections, &connection->link);
	return 0;
}

/* The first connection is listed meanwhile, so that a pause ends the wait. */
static int reconnect(struct guest_connection *connection, struct error *err)
{
	auto_close int fd = guest_reconnect(connection->fd, deadline_in(GUEST_PATIENCE_MS), err);
	struct sandbox *box = connection->box;

	lock_scope(&box->lock);
	if (connection->cut)
		return stopped_running(box, err);
	if (fd < 0)
		return error_wrap(err, "reach sandbox %s", sandbox_id(box));
	close(connection->fd);
	connection->fd = take_fd(&fd);
	return 0;
}

static int open_connection(struct sandbox *box, struct guest_connection *connection, struct error *err)
{
	if (connect_to_guest(box, connection, err) < 0)
		return -1;
	if (!memory_may_be_saved(box->manager->memory_saver) || reconnect(connection, err) == 0)
		return 0;
	sandbox_hang_up(connection);
	return -1;
}

static void await_death(struct sandbox *box)
{
	lock_scope(&box->change);
	run_has_ended(box, DYING_MS);
}

int sandbox_dial(struct sandbox *box, struct guest_connection *connection, struct error *err)
{
	if (sandbox_ready(box, err) < 0)
		return -1;
	if (open_connection(box, connection, err) == 0)
		return 0;

	/* It was paused or killed in between, or it died: the second try meets the new state. */
	if (err->errnum == ECONNREFUSED || err->kind == ERROR_DISCONNECTED)
		await_death(box);
	else if (err->kind != ERROR_NOT_FOUND)
		return -1;
	return sandbox_wake(box, err) < 0 ? -1 : open_connection(box, connection, err);
}

bool sandbox_was_cut(struct guest_connection *connection)
{
	struct sandbox *box = connection->box;

	if (!box)
		return false;
	lock_scope(&box->lock);
	return connection->cut || run_has_ended(box, 0);
}

void sandbox_hang_up(struct guest_connection *connection)
{
	auto_sandbox box = take_ptr(connection->box);

	if (!box)
		return;
	lock_scope(&box->lock);
	list_remove(&connection->link);
	close_fd(&connection->fd);
}
