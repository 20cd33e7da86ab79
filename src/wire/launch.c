#include "wire/launch.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/text.h"

/* When memory runs out, in the sandbox or on the host, the kernel picks the workload before any guest. */
#define WORKLOAD_OOM_SCORE "500"

/* The arguments are these fields, in this order, as decimal numbers. */
#define FD_COUNT (2 + LAUNCH_CGROUPS_MAX)
#define FIELD_COUNT (FD_COUNT + 1)

static int *field(struct launch *launch, int index)
{
	if (index < LAUNCH_CGROUPS_MAX)
		return &launch->workload[index];

	int *others[] = {&launch->listener, &launch->memory_events, &launch->process_limit};
	return others[index - LAUNCH_CGROUPS_MAX];
}

void launch_prepare(const struct launch *launch, struct strings *arguments)
{
	struct launch copy = *launch;

	strings_add(arguments, LAUNCH_PROGRAM_NAME);
	for (int i = 0; i < FIELD_COUNT; i++) {
		int value = *field(&copy, i);

		strings_add_owned(arguments, xasprintf("%d", value));
		if (i < FD_COUNT && value >= 0)
			fcntl(value, F_SETFD, 0);
	}
}

int launch_parse(struct launch *launch, int argc, char *const *argv, struct error *err)
{
	for (int i = 0; i < FIELD_COUNT; i++) {
		int64_t value;

		if (argc != 1 + FIELD_COUNT || !text_to_int(argv[1 + i], -1, INT_MAX, &value))
			return error_set(err, ERROR_INVALID, "this program is a part of Cubby, and is not run by hand");
		*field(launch, i) = (int)value;
		if (i < FD_COUNT && value >= 0 && fcntl((int)value, F_SETFD, FD_CLOEXEC) < 0)
			return error_errno(err, "take descriptor %d", (int)value);
	}
	return 0;
}

bool launch_has_birthplace(const struct launch *launch)
{
	struct stat status;

	return fstat(launch->workload[0], &status) == 0 && S_ISDIR(status.st_mode);
}

/* Moving a process between v2 cgroups takes a global lock and some 15 ms, so it is born in the right one. */
pid_t launch_fork_in_birthplace(const struct launch *launch)
{
	struct clone_args args = {.flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = launch->workload[0]};

	return (pid_t)syscall(SYS_clone3, &args, sizeof(args));
}

int launch_enter_workload(const struct launch *launch)
{
	struct rlimit processes = {launch->process_limit, launch->process_limit};
	auto_close int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	if (score < 0 || write(score, WORKLOAD_OOM_SCORE, sizeof(WORKLOAD_OOM_SCORE) - 1) < 0)
		return -1;
	for (size_t i = launch_has_birthplace(launch); i < LAUNCH_CGROUPS_MAX; i++)
		if (launch->workload[i] >= 0 && write(launch->workload[i], "0", 1) < 0)
			return -1;
	if (launch->process_limit >= 0 && setrlimit(RLIMIT_NPROC, &processes) < 0)
		return -1;
	return signal(SIGXFSZ, SIG_DFL) == SIG_ERR ? -1 : 0;
}

uint64_t launch_oom_kills(const struct launch *launch)
{
	static const char label[] = "\noom_kill ";
	char text[512] = "";

	if (pread(launch->memory_events, text, sizeof(text) - 1, 0) < 0)
		return 0;

	const char *line = strstr(text, label);
	return line ? strtoull(line + sizeof(label) - 1, NULL, 10) : 0;
}

bool launch_has_notice(int signal_number)
{
	sigset_t pending;

	return sigpending(&pending) == 0 && sigismember(&pending, signal_number) == 1;
}
