#include <poll.h>

#include "base/clock.h"
#include "guest/identity.h"
#include "guest/spawn.h"
#include "guest/sudo.h"

/* Few enough that the workload cannot use up the tasks that the guest needs to answer the server. */
#define RUNNING_MAX 128

static int check_caller(int connection, struct error *err)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);
	auto_user caller = {0};

	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return error_errno(err, "identify the caller");

	auto_free char *uid = xasprintf("%u", peer.uid);
	if (user_find(uid, &caller, err) < 0)
		return -1;
	if (caller.uid != 0 && !user_in_group(&caller, SUDO_GROUP))
		return error_set(err, ERROR_DENIED,
		                 "%s is not in the group %s; as root, add the user to it in /etc/group", caller.name,
		                 SUDO_GROUP);
	return 0;
}

static int start_command(struct message *request, struct child *child, struct error *err)
{
	auto_process_command command = {0};
	auto_strings variables = {0};
	auto_user user = {0};

	process_command_get(request, &command);

	auto_close int input = message_get_fd(request);
	auto_close int output = message_get_fd(request);
	auto_close int errors = message_get_fd(request);
	if (message_check(request, err) < 0 || user_find(command.user, &user, err) < 0)
		return -1;
	identity_add_variables(&user, &variables);
	variables_merge(&variables, &command.variables);

	const struct spawn spawn = {
		.user = &user,
		.argv = &command.argv,
		.variables = &variables,
		.cwd = command.cwd,
		.fds = {input, output, errors},
		.fd_count = 3,
		.enter_cwd_as_root = true,
		.on_terminal = command.has_pty,
	};
	return spawn_start(&spawn, child, err);
}

static int serve_sudo(int connection, struct message *message, struct error *err)
{
	CLEANUP(child_close) struct child child = NO_CHILD;
	struct process_end end;

	if (check_caller(connection, err) < 0 || start_command(message, &child, err) < 0)
		return -1;

	struct pollfd watched[] = {{.fd = child.keeper, .events = POLLIN}, {.fd = connection, .events = POLLIN}};
	while (poll(watched, ARRAY_SIZE(watched), -1) > 0 && !watched[0].revents) {
		if (message_expect(connection, SUDO_SIGNAL, message, NO_DEADLINE, err) < 0)
			return -1;
		child_signal(&child, (int)message_get_u32(message), SIGNAL_GROUP);
	}
	if (child_wait(&child, &end, NO_DEADLINE, err) < 0)
		return -1;
	message_reset(message, SUDO_ENDED);
	process_end_put(message, &end);
	return operation_answer(connection, message, err);
}

/* If this fails, the sandbox is still of use, and sudo itself says that it cannot connect. */
struct service *sudo_service_open(void)
{
	static struct service service = {-1, serve_sudo, RUNNING_MAX};
	struct sockaddr_un address = SUDO_ADDRESS;
	auto_close int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(listener, SOMAXCONN) == 0)
		service.listener = take_fd(&listener);
	return &service;
}
