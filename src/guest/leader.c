#include "guest/leader.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/securebits.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/text.h"
#include "guest/search.h"

/* Every source is first moved above the targets, so that placing one cannot close another. */
static int place_descriptors(const struct spawn *spawn, struct error *err)
{
	int sources[SPAWN_FDS_MAX];

	for (size_t i = 0; i < spawn->fd_count; i++) {
		int fd = spawn->fds[i] >= 0 ? spawn->fds[i] : open("/dev/null", O_RDWR | O_CLOEXEC);

		sources[i] = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, SPAWN_FDS_MAX);
		if (sources[i] < 0)
			return error_errno(err, "prepare descriptor %zu", i);
	}
	for (size_t i = 0; i < spawn->fd_count; i++)
		if (dup2(sources[i], (int)i) < 0)
			return error_errno(err, "place descriptor %zu", i);
	return 0;
}

static int become_user(const struct user *user, struct error *err)
{
	bool is_lent = user->uid != 0 && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, LAUNCH_LENT_CAPABILITY, 0, 0) > 0;

	/* The exec then drops all but the ambient ones. */
	if (is_lent && prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0)
		return error_errno(err, "keep the capabilities that were lent");
	if (setgroups(user->group_count, user->groups) < 0 || setgid(user->gid) < 0 || setuid(user->uid) < 0)
		return error_errno(err, "become user %u:%u", user->uid, user->gid);
	return 0;
}

/* What the caller asked for is at fault, whatever errno's usual kind. */
static int blame_request(struct error *err)
{
	if (err->kind != ERROR_EXHAUSTED)
		err->kind = ERROR_INVALID;
	return -1;
}

static int enter_cwd(const char *cwd, struct error *err)
{
	if (chdir(cwd) == 0)
		return 0;
	error_fill_errno(err, errno == ENOENT ? "cwd '%s' does not exist" : "cannot enter cwd '%s'", cwd);
	return blame_request(err);
}

/* By the system call, since libc refuses to touch the two signals of its own that posix_spawn() left ignored. */
static void reset_signals(void)
{
	static const struct sigaction all_zero; /* the default action, in the kernel's smaller layout too */
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		syscall(SYS_rt_sigaction, number, &all_zero, NULL, NSIG / CHAR_BIT);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Returns only if it fails. */
static int become_program(const struct spawn *spawn, const struct launch *launch, struct error *err)
{
	if (launch_enter_workload(launch) < 0)
		return error_errno(err, "come under the sandbox's limits");
	if (place_descriptors(spawn, err) < 0)
		return -1;
	if (setsid() < 0 || (spawn->on_terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0))
		return error_errno(err, "start a session");
	if ((spawn->enter_cwd_as_root && enter_cwd(spawn->cwd, err) < 0) || become_user(spawn->user, err) < 0 ||
	    (!spawn->enter_cwd_as_root && enter_cwd(spawn->cwd, err) < 0))
		return -1;
	/* Without its keeper, a leader would run on unlisted. A change of user clears this, so it comes after. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	reset_signals();
	if (spawn->group_may_write)
		umask(S_IWOTH);
	environ = (char **)strings_vector(spawn->variables);
	execvp(text_equal(spawn->argv->items[0], SEARCH_PROGRAM_NAME) ? "/proc/self/exe" : spawn->argv->items[0],
	       spawn->argv->items);
	error_fill_errno(err, "cannot run '%s'", spawn->argv->items[0]);
	if (err->errnum == E2BIG)
		error_prefix(err,
		             "an argument or variable is over 128 KiB, or all are too long; put the text in a file");
	return blame_request(err);
}

static __attribute__((noinline)) _Noreturn void run_child(const struct spawn *spawn, const struct launch *launch,
                                                          int report)
{
	struct error failure, unheard;

	become_program(spawn, launch, &failure);
	io_write_all(report, &failure, sizeof(failure), NO_DEADLINE, &unheard);
	_exit(EXIT_FAILURE);
}

/*
 * Not copying the keeper's memory makes a command start sooner, but libc has no vfork() into a cgroup. The
 * keeper has one thread and no handlers, and of its memory the child changes only `environ` and errno.
 */
static pid_t start_child(const struct spawn *spawn, const struct launch *launch, int report)
{
	char **own_variables = environ;
	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	pid_t pid = launch_has_birthplace(launch) ? launch_fork_in_birthplace(launch) : vfork();

	if (pid == 0)
		run_child(spawn, launch, report);
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	environ = own_variables;
	/* The change of user closed that memory to the user, and so the next child's files in /proc to itself. */
	prctl(PR_SET_DUMPABLE, 1);
	return pid;
}

pid_t leader_start(const struct spawn *spawn, const struct launch *launch, struct error *err)
{
	int ends[2];
	struct error failure;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_errno(err, "make a pipe");

	/* The exec closes the pipe; a failure is written to it. */
	auto_close int failures = ends[0], report = fcntl(ends[1], F_DUPFD_CLOEXEC, SPAWN_FDS_MAX);
	close_fd(&ends[1]);

	pid_t pid = report < 0 ? -1 : start_child(spawn, launch, report);
	if (pid < 0)
		return error_errno(err, "start a process");
	close_fd(&report);
	if (io_read_exact(failures, &failure, sizeof(failure), NO_DEADLINE, err) < 0)
		return pid;
	waitpid(pid, NULL, 0);
	*err = failure;
	return -1;
}
