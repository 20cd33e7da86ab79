#include "guest/operation.h"

#include <malloc.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/thread.h"
#include "guest/build.h"
#include "guest/context.h"
#include "guest/dial.h"
#include "guest/early_kernel.h"
#include "guest/files.h"
#include "guest/identity.h"
#include "guest/process.h"
#include "wire/guest_build.h"
#include "wire/guest_dial.h"
#include "wire/guest_files.h"
#include "wire/guest_kernel.h"
#include "wire/launch.h"

#define CONNECTIONS_MAX 4096
#define REQUEST_PATIENCE_MS MINUTE_MS
#define ACCEPT_RETRY_MS 10

static int serve_ping(int connection, struct message *request, struct error *err)
{
	return operation_answer_ok(connection, err);
}

/* Only a guest that was a spare, or was restored in another sandbox, has kernels by now. */
static int serve_identify(int connection, struct message *request, struct error *err)
{
	auto_strings changed = {0};

	if (identity_replace(request, &changed, err) < 0)
		return -1;
	contexts_renew(&changed);
	early_kernel_renew(&changed);
	/* The certificates that came with it would double what an idle guest holds. */
	message_free(request);
	malloc_trim(0);
	return operation_answer_ok(connection, err);
}

static int serve_hold_port(int connection, struct message *request, struct error *err)
{
	auto_close int port = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (port < 0 || listen(port, 1) < 0)
		return error_errno(err, "listen on a port");
	(void)take_fd(&port);
	return operation_answer_ok(connection, err);
}

static const struct {
	uint16_t type;
	operation_handler *handler;
	bool keeps_early_kernel; /* or else it is ended first */
} operations[] = {
	{GUEST_PING, serve_ping, .keeps_early_kernel = true},
	{GUEST_IDENTIFY, serve_identify, .keeps_early_kernel = true},
	{GUEST_VARIABLES, serve_variables, .keeps_early_kernel = true},
	{GUEST_HOLD_PORT, serve_hold_port},
	{GUEST_CELL_RUN, serve_cell_run, .keeps_early_kernel = true},
	{GUEST_KERNEL_PREPARE, serve_kernel_prepare},
	{GUEST_CONTEXT_CREATE, serve_context_create},
	{GUEST_CONTEXT_LIST, serve_context_list, .keeps_early_kernel = true},
	{GUEST_CONTEXT_RESTART, serve_context_restart},
	{GUEST_CONTEXT_REMOVE, serve_context_remove},
	{GUEST_PROCESS_START, serve_process_start},
	{GUEST_PROCESS_CONNECT, serve_process_connect},
	{GUEST_PROCESS_LIST, serve_process_list},
	{GUEST_PROCESS_INPUT, serve_process_input},
	{GUEST_PROCESS_CLOSE_STDIN, serve_process_close_stdin},
	{GUEST_PROCESS_SIGNAL, serve_process_signal},
	{GUEST_PROCESS_RESIZE, serve_process_resize},
	{GUEST_FS_STAT, serve_stat, .keeps_early_kernel = true},
	{GUEST_FS_MAKE_FOLDER, serve_make_folder},
	{GUEST_FS_MOVE, serve_move},
	{GUEST_FS_REMOVE, serve_remove},
	{GUEST_FS_LIST, serve_list, .keeps_early_kernel = true},
	{GUEST_FS_READ, serve_read, .keeps_early_kernel = true},
	{GUEST_FS_WRITE, serve_write, .keeps_early_kernel = true},
	{GUEST_FS_WATCH, serve_watch},
	{GUEST_FS_WATCHER_CREATE, serve_watcher_create},
	{GUEST_FS_WATCHER_DRAIN, serve_watcher_drain},
	{GUEST_FS_WATCHER_REMOVE, serve_watcher_remove},
	{GUEST_DIAL, serve_dial},
	{GUEST_BUILD_USER, serve_build_user},
	{GUEST_BUILD_COPY, serve_build_copy},
};

struct connection {
	struct service *service;
	int fd;
};

int operation_answer(int connection, const struct message *answer, struct error *err)
{
	return message_send(connection, answer, NO_DEADLINE, err);
}

int operation_answer_ok(int connection, struct error *err)
{
	return message_send_empty(connection, GUEST_OK, NO_DEADLINE, err);
}

static int dispatch(int connection, struct message *request, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		if (operations[i].type != request->type)
			continue;
		if (!operations[i].keeps_early_kernel)
			early_kernel_drop();
		return operations[i].handler(connection, request, err);
	}
	return error_set(err, ERROR_UNSUPPORTED,
	                 "this sandbox was started by Cubby %s, which lacks operation %u; create a new sandbox",
	                 CUBBY_VERSION, request->type);
}

static void finish_connection(struct connection *connection)
{
	connection->service->connection_count--;
	close(connection->fd);
	free(connection);
}

static int reconnect(int *connection, struct error *err)
{
	auto_message answer = {.type = GUEST_RECONNECT};
	const int mark = LAUNCH_CONNECTION_MARK;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "make a socket pair");

	auto_close int ours = ends[0], theirs = ends[1];
	setsockopt(ours, SOL_SOCKET, SO_PRIORITY, &mark, sizeof(mark));
	message_put_fd(&answer, theirs);
	if (operation_answer(*connection, &answer, err) < 0)
		return -1;
	/* The old one is closed last, as the monitor takes that for the end of the exchange. */
	message_reset(&answer, GUEST_RECONNECT);
	close_fd(&theirs);
	close(*connection);
	*connection = take_fd(&ours);
	return 0;
}

static int receive_request(int *connection, struct message *request, struct error *err)
{
	int64_t deadline = deadline_in(REQUEST_PATIENCE_MS);

	if (message_receive(*connection, request, deadline, err) < 0)
		return -1;
	if (request->type == GUEST_RECONNECT &&
	    (reconnect(connection, err) < 0 || message_receive(*connection, request, deadline, err) < 0))
		return -1;
	return guest_request_accept(request, err);
}

static void *run_connection(void *argument)
{
	struct connection *connection = argument;
	auto_message request = {0};
	struct error err, unheard;

	if (receive_request(&connection->fd, &request, &err) < 0 ||
	    connection->service->handler(connection->fd, &request, &err) < 0)
		message_send_error(connection->fd, &err, NO_DEADLINE, &unheard);
	finish_connection(connection);
	return NULL;
}

static void start_connection(struct service *service, int fd)
{
	struct connection *connection = xnew(struct connection);
	struct error err, unheard;

	*connection = (struct connection){service, fd};
	if (++service->connection_count > service->connections_max)
		error_fill(&err, ERROR_EXHAUSTED, "%d such operations are under way in the sandbox; end some",
		           service->connections_max);
	else if (thread_start(NULL, run_connection, connection, &err) == 0)
		return;
	message_send_error(fd, &err, deadline_in(0), &unheard);
	finish_connection(connection);
}

static void accept_for(struct service *service)
{
	int fd = accept4(service->listener, NULL, NULL, SOCK_CLOEXEC);

	if (fd >= 0)
		start_connection(service, fd);
	else /* Out of descriptors or memory, which passes. */
		clock_sleep_ms(ACCEPT_RETRY_MS);
}

void operations_serve(int listener, struct service *other)
{
	struct service own = {listener, dispatch, CONNECTIONS_MAX}, *services[] = {&own, other};
	struct pollfd watched[] = {{own.listener, POLLIN}, {other->listener, POLLIN}};

	for (;;) {
		if (poll(watched, ARRAY_SIZE(watched), -1) < 0)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(watched); i++)
			if (watched[i].revents)
				accept_for(services[i]);
	}
}
