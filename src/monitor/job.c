#include "monitor/job.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "base/text.h"

#define LOW_FDS 256
#define PROGRAM_TIME_MAX (10 * MINUTE_MS)

static int compare_ints(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

void job_close_all_but(const int *keep, size_t count)
{
	auto_free int *sorted = xcalloc(count + 1, sizeof(int));
	int next = STDERR_FILENO + 1;

	for (size_t i = 0; i < count; i++)
		sorted[i] = keep[i];
	qsort(sorted, count, sizeof(int), compare_ints);
	if (close_range(MAX(next, count ? sorted[count - 1] + 1 : 0), ~0U, CLOSE_RANGE_UNSHARE) < 0)
		_exit(EXIT_FAILURE);
	for (size_t i = 0; i < count; i++) {
		if (sorted[i] > next)
			close_range(next, sorted[i] - 1, 0);
		next = MAX(next, sorted[i] + 1);
	}
}

void job_put_aside(int *fd)
{
	int high = *fd < 0 || *fd >= LOW_FDS ? -1 : fcntl(*fd, F_DUPFD_CLOEXEC, LOW_FDS);

	if (high >= 0) {
		close(*fd);
		*fd = high;
	}
}

pid_t job_fork(const int *keep, size_t count, struct error *err)
{
	pid_t monitor = getpid(), pid = fork();

	if (pid != 0)
		return pid < 0 ? error_errno(err, "start a job") : pid;
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != monitor)
		_exit(EXIT_FAILURE);
	job_close_all_but(keep, count);
	return 0;
}

void job_exit(int result, const struct error *err)
{
	if (result < 0)
		log_warn("%s", err->message);
	_exit(result < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

char *program_find(const char *name)
{
	static const char *const folders[] = {"/usr/sbin", "/usr/bin", "/sbin", "/bin", "/usr/local/bin"};

	if (name[0] == '/')
		return access(name, X_OK) == 0 ? xstrdup(name) : NULL;
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		auto_free char *path = xasprintf("%s/%s", folders[i], name);

		if (access(path, X_OK) == 0)
			return take_ptr(path);
	}
	return NULL;
}

bool program_exists(const char *name)
{
	auto_free char *path = program_find(name);

	return path != NULL;
}

static pid_t program_start(const char *const *argv, int output, struct error *err)
{
	auto_free char *path = program_find(argv[0]);
	char *const no_variables[] = {NULL};
	posix_spawn_file_actions_t actions;
	pid_t pid = -1;

	if (!path)
		return error_set(err, ERROR_UNAVAILABLE, "%s is not installed", argv[0]);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	errno = posix_spawn(&pid, path, &actions, NULL, (char *const *)argv, no_variables);
	posix_spawn_file_actions_destroy(&actions);
	return pid < 0 ? error_errno(err, "run %s", path) : pid;
}

int program_run(const char *const *argv, int worst_status, struct error *err)
{
	int64_t deadline = deadline_in(PROGRAM_TIME_MAX);
	auto_buffer said = {0};
	char chunk[ERROR_MESSAGE_MAX];
	int ends[2], status = 0;
	ssize_t got;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_errno(err, "make a pipe");

	auto_close int output = ends[0];
	pid_t pid = io_set_nonblocking(output, err) < 0 ? -1 : program_start(argv, ends[1], err);
	close(ends[1]);
	if (pid < 0)
		return -1;
	while ((got = io_read(output, chunk, sizeof(chunk), deadline, err)) > 0)
		if (said.size < sizeof(chunk))
			buffer_add(&said, chunk, got);
	if (got < 0)
		kill(pid, SIGKILL);
	if (waitpid(pid, &status, 0) == pid && WIFEXITED(status) && WEXITSTATUS(status) <= worst_status)
		return 0;
	return error_set(err, ERROR_INTERNAL, "%s failed: %s", argv[0], said.data ? text_trim(said.data) : "no output");
}
