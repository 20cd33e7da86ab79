/* cubby-guest: PID 1 of a sandbox. Under other names, the same program is a command's keeper, sudo and a search. */
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/text.h"
#include "guest/keeper.h"
#include "guest/operation.h"
#include "guest/search.h"
#include "guest/spawn.h"
#include "guest/sudo.h"

/* Not the hard limit, which may be a billion: some programs close every possible descriptor in turn. */
#define OPEN_FILES_WANTED 65536

static void prepare_process(void)
{
	struct rlimit files;

	/* The kernel then reaps each orphan. It also drops every signal from inside that PID 1 has no handler for. */
	signal(SIGCHLD, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	prctl(PR_SET_NAME, LAUNCH_PROGRAM_NAME);

	/* An idle sandbox should hold little: one heap for all threads, and large blocks given back when freed. */
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 256 * KIB);

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = MIN(files.rlim_max, OPEN_FILES_WANTED);
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static int listen_for_server(void)
{
	const struct sockaddr_un address = {AF_UNIX, LAUNCH_OWN_SOCKET};
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
		return -1;
	return take_fd(&fd);
}

int main(int argc, char **argv)
{
	struct launch launch;
	struct error err;

	if (text_equal(program_invocation_short_name, SUDO_PROGRAM_NAME))
		return sudo_main(argc, argv);
	if (text_equal(program_invocation_short_name, KEEPER_PROGRAM_NAME))
		return keeper_main();
	if (text_equal(program_invocation_short_name, SEARCH_PROGRAM_NAME))
		return search_main(argc, argv);
	if (getpid() != 1 || launch_parse(&launch, argc, argv, &err) < 0) {
		fprintf(stderr, "cubby-guest: %s\n", getpid() != 1 ? "only Cubby starts this program" : err.message);
		return EXIT_FAILURE;
	}
	if (launch.listener < 0 && (launch.listener = listen_for_server()) < 0)
		return EXIT_FAILURE;
	prepare_process();
	spawn_setup(&launch, argv);
	operations_serve(launch.listener, sudo_service_open());
}
