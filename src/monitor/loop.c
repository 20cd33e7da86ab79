#include "monitor/loop.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/io.h"
#include "monitor/requests.h"

#define CLIENTS_MAX 256
#define REQUEST_TIME_MAX (5 * SECOND_MS)
/* How long a new monitor waits for the server that launched it. */
#define FIRST_SERVER_TIME_MAX (20 * SECOND_MS)
#define ACCEPT_RETRY_MS 50

enum client_state {
	CLIENT_NEW,
	CLIENT_WAITING, /* its request waits for a job, or for other starts */
	CLIENT_SERVER,  /* it said hello, and stays for as long as that server lives */
};

struct client {
	int fd; /* -1 once it is done with */
	enum client_state state;
	struct message request;
};

enum {
	POLL_SIGNALS,
	POLL_DEATHS,
	POLL_CHANNELS,
	POLL_LISTENER,
	POLL_CLIENTS
};

struct loop {
	struct fleet *fleet;
	uid_t server_uid;
	int listener; /* -1 when winding down */
	int signals;
	bool terminated;
	int64_t linger_until;
	struct client clients[CLIENTS_MAX]; /* in the order of their arrival */
	size_t client_count;
};

static sigset_t handled_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	return signals;
}

void loop_block_signals(void)
{
	sigset_t signals = handled_signals();

	(void)signal(SIGCHLD, SIG_DFL);
	(void)signal(SIGHUP, SIG_IGN);
	(void)signal(SIGPIPE, SIG_IGN);
	sigprocmask(SIG_SETMASK, &signals, NULL);
}

static void read_signals(struct loop *loop)
{
	struct signalfd_siginfo received;

	while (read(loop->signals, &received, sizeof(received)) > 0)
		loop->terminated |= received.ssi_signo != SIGCHLD;
	fleet_reap(loop->fleet);
}

static void admit_client(struct loop *loop)
{
	auto_close int fd = accept4(loop->listener, NULL, NULL, SOCK_CLOEXEC);
	struct ucred peer;
	socklen_t size = sizeof(peer);
	struct error refusal, ignored;

	if (fd < 0 && errno != EAGAIN)
		clock_sleep_ms(ACCEPT_RETRY_MS);
	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return;
	if (peer.uid == geteuid() || peer.uid == loop->server_uid) {
		loop->clients[loop->client_count++] = (struct client){.fd = take_fd(&fd)};
		return;
	}
	error_fill(&refusal, ERROR_DENIED, "the monitor serves only its own server");
	message_send_error(fd, &refusal, deadline_in(0), &ignored);
}

static void drop_client(struct client *client)
{
	close_fd(&client->fd);
	message_free(&client->request);
}

static void serve_client(struct loop *loop, struct client *client, bool readable)
{
	struct error ignored;

	if (client->state == CLIENT_NEW && readable &&
	    message_receive(client->fd, &client->request, deadline_in(REQUEST_TIME_MAX), &ignored) == 0)
		client->state = CLIENT_WAITING;
	else if (readable)
		drop_client(client);
	if (client->fd < 0 || client->state != CLIENT_WAITING ||
	    !request_handle(loop->fleet, client->fd, &client->request))
		return;
	if (client->request.type != MONITOR_HELLO) {
		drop_client(client);
		return;
	}
	message_free(&client->request);
	client->state = CLIENT_SERVER;
	loop->linger_until = 0;
}

static void serve_clients(struct loop *loop, const struct pollfd *polled)
{
	size_t kept = 0;

	for (size_t i = 0; i < loop->client_count; i++) {
		serve_client(loop, &loop->clients[i], polled[i].revents != 0);
		if (loop->clients[i].fd >= 0)
			loop->clients[kept++] = loop->clients[i];
	}
	loop->client_count = kept;
}

static bool is_needed(const struct loop *loop)
{
	return !loop->terminated &&
	       (loop->client_count > 0 || fleet_has_live_boxes(loop->fleet) || !deadline_passed(loop->linger_until));
}

/* A client that is cut off launches the next monitor, and asks that one. */
static void wind_down(struct loop *loop)
{
	close_fd(&loop->listener);
	while (loop->client_count > 0)
		drop_client(&loop->clients[--loop->client_count]);
	fleet_wind_down(loop->fleet);
}

static void wait_and_serve(struct loop *loop)
{
	int64_t deadline = fleet_next_duty(loop->fleet);
	struct pollfd polled[POLL_CLIENTS + CLIENTS_MAX] = {
		[POLL_SIGNALS] = {loop->signals, POLLIN},
		[POLL_DEATHS] = {loop->fleet->deaths, POLLIN},
		[POLL_CHANNELS] = {loop->fleet->channels, POLLIN},
		[POLL_LISTENER] = {loop->client_count < CLIENTS_MAX ? loop->listener : -1, POLLIN},
	};

	for (size_t i = 0; i < loop->client_count; i++)
		polled[POLL_CLIENTS + i] = (struct pollfd){loop->clients[i].fd, POLLIN};
	if (!deadline_passed(loop->linger_until))
		deadline = MIN(deadline, loop->linger_until);
	poll(polled, POLL_CLIENTS + loop->client_count, deadline_timeout(deadline));
	if (polled[POLL_SIGNALS].revents)
		read_signals(loop);
	fleet_tend(loop->fleet);
	serve_clients(loop, polled + POLL_CLIENTS);
	if (polled[POLL_LISTENER].revents)
		admit_client(loop);
}

int loop_run(struct fleet *fleet, int listener, uid_t server_uid, struct error *err)
{
	sigset_t signals = handled_signals();
	auto_close int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	auto_free struct loop *loop = xnew(struct loop);

	if (signal_fd < 0 || io_set_nonblocking(listener, err) < 0)
		return error_errno(err, "prepare to serve");
	*loop = (struct loop){fleet, server_uid, listener, signal_fd,
	                      .linger_until = deadline_in(FIRST_SERVER_TIME_MAX)};
	while (is_needed(loop))
		wait_and_serve(loop);
	wind_down(loop);
	while (fleet_has_jobs(fleet))
		wait_and_serve(loop);
	return 0;
}
