#include "monitor/processes.h"

#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "monitor/host_folder.h"
#include "monitor/kernel.h"

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
	STAT_STATE = 3,
	STAT_PPID = 4,
	STAT_UTIME = 14,
	STAT_CSTIME = 17,
	STAT_STARTTIME = 22,
	STAT_RSS = 24,
	STAT_BLOCKED = 32
};

#define STOP_WAIT_MS 50
#define STOP_POLL_US 100
#define KILL_TIME_MAX (20 * SECOND_MS)
/* Smaller deleted files are not worth telling apart. */
#define DELETED_SIZE_MIN (256 * KIB)

/* The processes of one moment, in the order of their PIDs, which puts parents before their children. */
struct listing {
	int proc;
	struct strings pids;
};

static void listing_free(struct listing *listing)
{
	close_fd(&listing->proc);
	strings_free(&listing->pids);
}

#define auto_listing CLEANUP(listing_free) struct listing

/* The guest can choose its root, and a folder of the host that is mounted in the sandbox may hold the host's /proc. */
static bool is_own_proc(const struct box *box, int proc)
{
	struct stat of_guest, of_first;
	struct statfs filesystem;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/ns/pid", box->pid);
	return fstatfs(proc, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC && stat(path, &of_guest) == 0 &&
	       fstatat(proc, "1/ns/pid", &of_first, 0) == 0 && is_same_file(&of_guest, &of_first) &&
	       !kernel_process_ended(box->handles.pidfd);
}

static int list(const struct box *box, struct listing *listing, struct error *err)
{
	auto_strings names = {0};

	*listing = (struct listing){.proc = box_open_inside(box, "proc", err)};
	if (listing->proc < 0)
		return -1;
	if (!is_own_proc(box, listing->proc))
		return error_set(err, ERROR_INTERNAL, "the guest of sandbox %s has left its root", box->id);
	if (folder_list(listing->proc, ".", &names, err) < 0)
		return -1;
	for (size_t i = 0; i < names.count; i++)
		if (text_to_int(names.items[i], 1, INT32_MAX, &(int64_t){0}))
			strings_add(&listing->pids, names.items[i]);
	return 0;
}

/* Gives -1 for a process that has gone, which all that take its folder put up with. */
static int open_process(const struct listing *listing, size_t index)
{
	return openat(listing->proc, listing->pids.items[index], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool process_read_status(int folder, struct process_status *status)
{
	auto_buffer text = {0};
	struct error ignored;

	/* The name, in brackets, may hold anything. */
	if (file_read(folder, "stat", &text, 4 * KIB, &ignored) < 0 || !strrchr(buffer_text(&text), ')'))
		return false;

	char *rest = strrchr(text.data, ')') + 1;
	*status = (struct process_status){0};
	for (int number = STAT_STATE - 1; rest; number++) {
		const char *field = strsep(&rest, " ");

		if (number == STAT_STATE)
			status->state = *field;
		else if (number == STAT_PPID)
			status->parent = (pid_t)strtol(field, NULL, 10);
		else if (number >= STAT_UTIME && number <= STAT_CSTIME)
			status->cpu_ticks += strtoull(field, NULL, 10);
		else if (number == STAT_STARTTIME)
			status->start_ticks = strtoull(field, NULL, 10);
		else if (number == STAT_RSS)
			status->resident_pages = strtoull(field, NULL, 10);
		else if (number == STAT_BLOCKED)
			status->blocks_notice = strtoull(field, NULL, 10) >> (LAUNCH_OUT_OF_DISK_SIGNAL - 1) & 1;
	}
	return true;
}

static bool has_thread_in(int process, const char *const *functions)
{
	auto_strings threads = {0};
	struct error ignored;

	folder_list(process, "task", &threads, &ignored);
	for (size_t i = 0; i < threads.count; i++) {
		auto_free char *path = xasprintf("task/%s/wchan", threads.items[i]);
		auto_buffer place = {0};

		file_read(process, path, &place, KIB, &ignored);
		for (const char *const *function = functions; *function; function++)
			if (text_after(buffer_text(&place), *function))
				return true;
	}
	return false;
}

/* Whether any thread waits in one of these functions of the kernel. */
static bool any_waits_in(const struct box *box, const char *const *functions)
{
	auto_listing listing = {.proc = -1};
	struct error ignored;

	if (list(box, &listing, &ignored) < 0)
		return false;
	for (size_t i = 0; i < listing.pids.count; i++) {
		auto_close int process = open_process(&listing, i);

		if (has_thread_in(process, functions))
			return true;
	}
	return false;
}

bool processes_any_suspended(const struct box *box)
{
	return any_waits_in(box, (const char *const[]){"do_signal_stop", NULL});
}

bool processes_any_in_vfork(const struct box *box)
{
	return any_waits_in(box, (const char *const[]){"wait_for_vfork_done", "kernel_clone", NULL});
}

static bool is_in_state(int process, const char *states)
{
	struct process_status status;

	return !process_read_status(process, &status) || strchr(states, status.state);
}

/*
 * Says whether the process still ran. One that waits in the kernel ("D"), as for a vfork() child, will stop when it
 * comes out. A parent has stopped before its children do, or a shell would take them for suspended jobs.
 */
static bool stop_process(int process)
{
	bool ran = !is_in_state(process, "TtZXD");
	int64_t deadline = deadline_in(STOP_WAIT_MS);

	kernel_signal(process, SIGSTOP);
	while (ran && !is_in_state(process, "TtZXD") && !deadline_passed(deadline))
		usleep(STOP_POLL_US);
	return ran;
}

/* Not the guest, which alone has no parent here, nor a child of it that takes a notice instead of being killed. */
static bool is_workload(int process)
{
	struct process_status status;

	return process_read_status(process, &status) && status.parent != 0 &&
	       !(status.parent == 1 && status.blocks_notice);
}

static int stop_all(const struct box *box, bool workload_only, int64_t deadline, struct error *err)
{
	for (bool any_ran = true; any_ran;) {
		auto_listing listing = {.proc = -1};

		if (list(box, &listing, err) < 0)
			return -1;
		any_ran = false;
		for (size_t i = 0; i < listing.pids.count; i++) {
			auto_close int process = open_process(&listing, i);

			if (deadline_passed(deadline))
				return error_set(err, ERROR_TIMEOUT, "its processes keep waking each other");
			if (!workload_only || is_workload(process))
				any_ran |= stop_process(process);
		}
	}
	return 0;
}

int processes_stop(const struct box *box, int64_t deadline, struct error *err)
{
	return stop_all(box, false, deadline, err);
}

/* Children first, as a shell would notice the other order too. */
int processes_continue(const struct box *box, struct error *err)
{
	auto_listing listing = {.proc = -1};

	if (list(box, &listing, err) < 0)
		return -1;
	for (size_t i = listing.pids.count; i > 0; i--) {
		auto_close int process = open_process(&listing, i - 1);

		kernel_signal(process, SIGCONT);
	}
	return 0;
}

/* Stopping comes first, so that one pass kills all: a second could hit the command that the user answers with. */
int processes_kill_workload(const struct box *box, struct error *err)
{
	auto_listing listing = {.proc = -1};

	if (stop_all(box, true, deadline_in(KILL_TIME_MAX), err) < 0 || list(box, &listing, err) < 0)
		return -1;
	for (size_t i = 1; i < listing.pids.count; i++) {
		auto_close int process = open_process(&listing, i);

		kernel_signal(process, is_workload(process) ? SIGKILL : LAUNCH_OUT_OF_DISK_SIGNAL);
	}
	return 0;
}

/* Its part of the memory that cannot be dropped. Unlike the resident size, this counts once what forks share. */
static uint64_t held_bytes(int process)
{
	auto_buffer text = {0};
	struct error ignored;

	file_read(process, "smaps_rollup", &text, 16 * KIB, &ignored);
	return (kernel_counter(buffer_text(&text), "Pss_Anon:") + kernel_counter(buffer_text(&text), "Pss_Shmem:")) *
	       KIB;
}

static void send_notices(const struct listing *listing, int signal_number)
{
	for (size_t i = 1; i < listing->pids.count; i++) {
		auto_close int process = open_process(listing, i);

		if (!is_workload(process))
			kernel_signal(process, signal_number);
	}
}

int processes_limit_memory(const struct box *box, uint64_t limit, struct error *err)
{
	auto_listing listing = {.proc = -1};
	uint64_t total = 0;

	if (list(box, &listing, err) < 0)
		return -1;

	auto_free uint64_t *sizes = xcalloc(listing.pids.count + 1, sizeof(*sizes));
	for (size_t i = 1; i < listing.pids.count; i++) {
		auto_close int process = open_process(&listing, i);

		total += sizes[i] = held_bytes(process);
	}
	if (total > limit)
		send_notices(&listing, LAUNCH_OUT_OF_MEMORY_SIGNAL);
	while (total > limit) {
		size_t largest = 0;

		for (size_t i = 1; i < listing.pids.count; i++)
			largest = sizes[i] > sizes[largest] ? i : largest;

		auto_close int victim = open_process(&listing, largest);
		kernel_signal(victim, SIGKILL);
		total -= sizes[largest];
		sizes[largest] = 0;
	}
	return 0;
}

int processes_measure(const struct box *box, struct monitor_usage *usage, struct error *err)
{
	auto_listing listing = {.proc = -1};

	if (list(box, &listing, err) < 0)
		return -1;
	for (size_t i = 0; i < listing.pids.count; i++) {
		auto_close int process = open_process(&listing, i);
		struct process_status status;

		if (process_read_status(process, &status)) {
			usage->cpu_us += status.cpu_ticks * 1000000 / sysconf(_SC_CLK_TCK);
			usage->memory_bytes += status.resident_pages * sysconf(_SC_PAGESIZE);
		}
	}
	return 0;
}

static uint64_t add_deleted_files(int process, struct strings *seen)
{
	auto_close int fds = openat(process, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	auto_strings names = {0};
	struct error ignored;
	uint64_t bytes = 0;

	folder_list(fds, ".", &names, &ignored);
	for (size_t i = 0; i < names.count; i++) {
		struct stat file;
		if (fstatat(fds, names.items[i], &file, 0) < 0 || !S_ISREG(file.st_mode) || file.st_nlink > 0 ||
		    (size_t)file.st_blocks * S_BLKSIZE < DELETED_SIZE_MIN)
			continue;

		/* Files in memory are not on the disk. */
		auto_close int path_fd = openat(fds, names.items[i], O_PATH | O_CLOEXEC);
		auto_free char *identity = xasprintf("%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
		struct statfs filesystem;
		if (fstatfs(path_fd, &filesystem) < 0 || filesystem.f_type != OVERLAYFS_SUPER_MAGIC ||
		    strings_contain(seen, identity))
			continue;
		strings_add(seen, identity);
		bytes += (uint64_t)file.st_blocks * S_BLKSIZE;
	}
	return bytes;
}

uint64_t processes_deleted_bytes(const struct box *box)
{
	auto_listing listing = {.proc = -1};
	auto_strings seen = {0};
	struct error ignored;
	uint64_t bytes = 0;

	list(box, &listing, &ignored);
	for (size_t i = 0; i < listing.pids.count; i++) {
		auto_close int process = open_process(&listing, i);

		bytes += add_deleted_files(process, &seen);
	}
	return bytes;
}
