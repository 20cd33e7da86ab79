/*
 * The job builds the tree, the cgroups and the network as for any start, and CRIU makes the processes within them:
 *
 *   job                                   CRIU, in the workload's cgroup, which so pays for the memory
 *   cgroups, disk, tree                   network, listener
 *                          <-- MADE --    user, PID, mount, IPC and time namespaces; processes, with their filters
 *   puts back all limits
 *   records the guest       -- RUN -->    lets the processes go, and exits
 */
#include "monitor/restore.h"

#include <linux/random.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/path.h"
#include "base/socket.h"
#include "base/text.h"
#include "monitor/boot.h"
#include "monitor/checkpoint.h"
#include "monitor/disk.h"
#include "monitor/job.h"
#include "monitor/kernel.h"
#include "monitor/lifecycle.h"
#include "monitor/processes.h"
#include "monitor/record.h"
#include "monitor/rootfs.h"
#include "monitor/ties.h"
#include "monitor/user_limits.h"

struct restore {
	struct box *box;
	const struct host *host;
	struct criu criu;
	struct strings ties;
	struct cgroup_entry entry;
	int device;
};

static void restore_free(struct restore *restore)
{
	criu_free(&restore->criu);
	strings_free(&restore->ties);
	close_fd(&restore->entry.birthplace);
	close_fd(&restore->entry.namespace);
	close_fd(&restore->device);
}

static int make_cgroups(struct restore *restore, struct error *err)
{
	struct box *box = restore->box;

	cgroup_free(&box->cgroup);
	cgroup_name(&box->cgroup, &restore->host->cgroup, box->id);
	if (box_save_run(box, err) < 0 || cgroup_create(&box->cgroup, restore->host->ids.uid, &restore->entry, err) < 0)
		return -1;
	return cgroup_limit(&box->cgroup, &box->spec.limits, true, err);
}

static int make_tree(struct restore *restore, struct error *err)
{
	const struct box *box = restore->box;
	auto_free char *device_path = NULL;

	if (box->has_image && ((restore->device = image_attach(box_path(box, BOX_IMAGE).text, &device_path, err)) < 0 ||
	                       disk_note_device(box, device_path, err) < 0))
		return -1;
	if (rootfs_build(box, restore->host, device_path, err) < 0)
		return -1;
	/* A user namespace may mount a proc only where one is in full view, which in a container the host's is not. */
	if (mkdir(CRIU_FOLDER "/proc", 0700) < 0 || mount("proc", CRIU_FOLDER "/proc", "proc", 0, NULL) < 0)
		return error_errno(err, "mount a proc for CRIU");
	return ties_replace_mounts(&restore->criu, &restore->ties, err);
}

/* The gateway's listeners are made again when the server attaches. */
static int enter_sandbox(struct criu *criu, void *context, struct error *err)
{
	const struct restore *restore = context;
	const struct box *box = restore->box;
	auto_close int proc = kernel_open_new_proc();
	auto_close int folder = folder_open(AT_FDCWD, box_path(box, "").text, err);
	struct launch launch = LAUNCH_NONE;
	struct network_listeners listeners;

	if (proc < 0 || folder < 0 || sched_setaffinity(0, sizeof(box->cpus), &box->cpus) < 0)
		return error_errno(err, "prepare CRIU's process");
	if (cgroup_open_workload(&box->cgroup, &launch, err) < 0 ||
	    boot_make_namespaces(box, &restore->entry, proc, &listeners, err) < 0 ||
	    (launch.listener = socket_listen_at(folder, BOX_SOCKET, 0666, err)) < 0 ||
	    cgroup_move(&box->cgroup, "workload", 0, err) < 0)
		return -1;
	return ties_replace_descriptors(criu, &launch, &restore->ties, err);
}

static bool runs_program(int process, const struct stat *program)
{
	struct stat status;

	return fstatat(process, "exe", &status, 0) == 0 && status.st_dev == program->st_dev &&
	       status.st_ino == program->st_ino;
}

/* The guest and its keepers, which are those of its children that run its program. */
static int part_guest_from_workload(const struct box *box, struct error *err)
{
	auto_free char *list_path = path_join(box->cgroup.folders[CONTROLLER_PIDS], "workload/cgroup.procs");
	auto_free char *program_path = xasprintf("/proc/%d/exe", box->pid);
	auto_buffer list = {0};
	auto_strings pids = {0};
	struct stat program;

	if (stat(program_path, &program) < 0)
		return error_errno(err, "look at the guest");
	if (file_read(AT_FDCWD, list_path, &list, 64 * MIB, err) < 0)
		return -1;
	strings_split(&pids, buffer_text(&list), "\n");
	for (size_t i = 0; i < pids.count; i++) {
		auto_free char *path = path_join("/proc", pids.items[i]);
		auto_close int process = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		pid_t pid = (pid_t)strtol(pids.items[i], NULL, 10);
		struct process_status status;

		if (process_read_status(process, &status) && (pid == box->pid || status.parent == box->pid) &&
		    runs_program(process, &program) && cgroup_move(&box->cgroup, "guest", pid, err) < 0)
			return -1;
	}
	return 0;
}

/* CRIU has made it as root. */
static int set_user_limits(int guest, struct error *err)
{
	auto_close int proc = folder_open(AT_FDCWD, CRIU_FOLDER "/proc", err);
	struct user_limits limits = user_limits_part_of_roots(proc);

	if (proc < 0 || setns(guest, CLONE_NEWUSER) < 0)
		return error_errno(err, "enter the sandbox's user namespace");
	return user_limits_set(&limits, proc, err);
}

/* There is no way back from a user namespace, hence the child. */
static int limit_user_namespace(int guest, struct error *err)
{
	pid_t child = fork();
	int status = 0;

	if (child == 0)
		job_exit(set_user_limits(guest, err), err);
	if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
		return error_set(err, ERROR_INTERNAL, "the sandbox's user namespace could not be limited");
	return 0;
}

/*
 * From Linux 6.11 and glibc 2.41, getrandom() keeps a key in each process, which a CRIU before 4.2 copies. A process
 * takes a new one once the kernel has reseeded, as it does by itself every minute.
 */
static int outdate_random_keys(struct error *err)
{
	auto_close int device = open("/dev/urandom", O_RDONLY | O_CLOEXEC);

	return device < 0 || ioctl(device, RNDRESEEDCRNG) < 0 ? error_errno(err, "renew the random state") : 0;
}

static int confine_and_release(struct restore *restore, struct error *err)
{
	struct box *box = restore->box;

	if (criu_await_processes(&restore->criu, &box->cgroup, &box->pid, err) < 0)
		return -1;
	box->handles.pidfd = kernel_pidfd_open(box->pid);
	if (box->handles.pidfd < 0)
		return error_errno(err, "take hold of the guest");
	if (outdate_random_keys(err) < 0 || limit_user_namespace(box->handles.pidfd, err) < 0 ||
	    part_guest_from_workload(box, err) < 0 || cgroup_move(&box->cgroup, "guest", restore->criu.pid, err) < 0 ||
	    cgroup_limit_workload(&box->cgroup, &box->spec.limits, err) < 0)
		return -1;
	return box_save_guest(box, err) < 0 || checkpoint_drop(box, err) < 0 ? -1 : criu_let_run(&restore->criu, err);
}

static int run_criu(struct restore *restore, struct error *err)
{
	struct error crius;

	criu_add(&restore->criu, "--restore-detached");
	if (criu_start(&restore->criu, restore->entry.birthplace, enter_sandbox, restore, err) < 0)
		return -1;

	int result = confine_and_release(restore, err);
	if (criu_finish(&restore->criu, &crius) == 0)
		return result;
	if (result == 0 || err->kind == ERROR_DISCONNECTED)
		*err = crius;
	return -1;
}

int restore_box(struct box *box, struct host *host, const char *images, struct error *err)
{
	CLEANUP(restore_free) struct restore restore = {box, host, CRIU_NONE, .entry = {-1, -1}, .device = -1};
	auto_free char *ties_path = path_join(images, CHECKPOINT_TIES), *program = path_join(images, BOX_PROGRAM);
	struct error ignored;

	if (record_read(ties_path, &restore.ties, err) < 0)
		return error_set(err, ERROR_UNSUPPORTED, "what was saved of them is gone or unreadable");
	if (!checkpoint_is_possible(box, host))
		return error_set(err, ERROR_UNSUPPORTED, "%s",
		                 host->criu ? "a volume or a folder of the host is to be mounted"
		                            : host->report.features[MONITOR_MEMORY_SNAPSHOTS].detail);
	box->is_savable = true;
	host_pick_cpus(host, box->spec.limits.cpu_count, &box->cpus);
	if (checkpoint_give_program(box, program, err) == 0 &&
	    criu_prepare(&restore.criu, host, box, "restore", images, err) == 0 && make_cgroups(&restore, err) == 0 &&
	    make_tree(&restore, err) == 0 && run_criu(&restore, err) == 0)
		return 0;
	lifecycle_end(box, &ignored);
	return -1;
}
