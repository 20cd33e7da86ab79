#include "guest/spawn.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>

#include "base/io.h"
#include "guest/keeper.h"

static struct launch sandbox_launch;
static char **guest_argv;

static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;
static struct child spare = {.keeper = -1}; /* the latest whose keeper was free, though that may have left since */

/* These two start a keeper on `socket`, and return 0 or an errno. */
typedef int keeper_starter(int socket, pid_t *pid);

static int run_keeper(int socket, pid_t *pid)
{
	static char *const argv[] = {KEEPER_PROGRAM_NAME, NULL}, *const no_variables[] = {NULL};
	posix_spawn_file_actions_t actions;

	posix_spawn_file_actions_init(&actions);

	int errnum = posix_spawn_file_actions_adddup2(&actions, socket, KEEPER_SOCKET);
	if (errnum == 0)
		errnum = posix_spawn(pid, "/proc/self/exe", &actions, NULL, argv, no_variables);
	posix_spawn_file_actions_destroy(&actions);
	return errnum;
}

/* For `ps`. The guest's arguments lie end to end after its name, and leave room for the longer one. */
static void take_keepers_name(void)
{
	size_t room = strlen(guest_argv[0]) + 1;

	for (char **argument = guest_argv + 1; *argument; argument++)
		room += strlen(*argument) + 1;
	strncpy(guest_argv[0], KEEPER_PROGRAM_NAME, room);
}

static int fork_keeper(int socket, pid_t *pid)
{
	*pid = fork();
	if (*pid != 0)
		return *pid < 0 ? errno : 0;
	if (dup2(socket, KEEPER_SOCKET) < 0)
		_exit(EXIT_FAILURE);
	closefrom(KEEPER_SOCKET + 1);
	take_keepers_name();
	_exit(keeper_main());
}

static int start_keeper(struct child *child, keeper_starter *start, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "make a socket pair");

	auto_close int ours = ends[0], theirs = ends[1];
	errno = start(theirs, &child->keeper_pid);
	if (errno)
		return error_errno(err, "start a process");
	child->keeper = take_fd(&ours);
	return 0;
}

/* Leaves `child` in the spare's place, and the spare in its. */
static void swap_with_spare(struct child *child)
{
	lock_scope(&spare_lock);
	struct child earlier = spare;

	spare = (struct child){.keeper = child->keeper, .keeper_pid = child->keeper_pid};
	*child = earlier;
}

void spawn_setup(const struct launch *launch, char **argv)
{
	struct error ignored;

	sandbox_launch = *launch;
	guest_argv = argv;
	/* For the first command, which otherwise starts one. */
	start_keeper(&spare, fork_keeper, &ignored);
}

static bool take_spare_keeper(struct child *child)
{
	swap_with_spare(child);
	if (child->keeper < 0 || poll(&(struct pollfd){child->keeper, POLLIN}, 1, 0) != 0)
		return false;
	/* Root may have stopped every process. */
	kill(child->keeper_pid, SIGCONT);
	return true;
}

static int give_order(const struct spawn *spawn, struct child *child, struct error *err)
{
	auto_message message = {.type = KEEPER_START};

	keeper_order_put(&message, spawn, &sandbox_launch);
	if (message_send(child->keeper, &message, NO_DEADLINE, err) < 0 ||
	    message_expect(child->keeper, KEEPER_STARTED, &message, NO_DEADLINE, err) < 0)
		return -1;
	child->pid = (pid_t)message_get_u32(&message);
	return 0;
}

/* A keeper that left after reading its order, and so may have started the program, gives a plain end of file. */
static bool order_went_unread(const struct error *err)
{
	return err->errnum == EPIPE || err->errnum == ECONNRESET;
}

static int find_keeper_and_order(const struct spawn *spawn, struct child *child, struct error *err)
{
	if (take_spare_keeper(child)) {
		int result = give_order(spawn, child, err);

		if (result == 0 || !order_went_unread(err))
			return result;
	}
	child_close(child);
	return start_keeper(child, run_keeper, err) < 0 ? -1 : give_order(spawn, child, err);
}

int spawn_start(const struct spawn *spawn, struct child *child, struct error *err)
{
	*child = NO_CHILD;
	if (find_keeper_and_order(spawn, child, err) == 0)
		return 0;
	child_close(child);
	return err->kind == ERROR_DISCONNECTED ? error_set(err, ERROR_INTERNAL, "the process was killed as it started")
	                                       : -1;
}

void child_signal(const struct child *child, int signal, enum signal_scope scope)
{
	auto_message message = {.type = KEEPER_SIGNAL};
	struct error ignored;

	message_put_u32(&message, (uint32_t)signal);
	message_put_u32(&message, scope);
	message_send(child->keeper, &message, deadline_in(SECOND_MS), &ignored);
}

int child_wait(struct child *child, struct process_end *end, int64_t deadline, struct error *err)
{
	auto_message message = {0};

	if (io_wait(child->keeper, POLLIN, deadline, err) < 0)
		return -1;
	if (message_expect(child->keeper, KEEPER_ENDED, &message, NO_DEADLINE, err) < 0) {
		/* Root killed the keeper, and the leader went with it. */
		*end = (struct process_end){.reason = PROCESS_END_SIGNAL, .signal = SIGKILL};
		return 0;
	}
	process_end_get(&message, end);
	child->keeper_is_free = message_get_bool(&message);
	return 0;
}

void child_close(struct child *child)
{
	struct child closing = *child;

	child->keeper = -1;
	child->keeper_is_free = false;
	if (closing.keeper_is_free)
		swap_with_spare(&closing);
	close_fd(&closing.keeper);
}
