/*
 * The monitor and the future guest work side by side:
 *
 *   monitor                              child, PID 1 of new PID and mount namespaces
 *   cgroups, socket, clone               takes its few descriptors out of the monitor's table
 *                       <-- PARTED --
 *   attaches the disk                    enters the cgroups; makes the other namespaces and the network
 *                        -- DISK -->
 *   records the child, sets the limits   mounts, enters its root, makes a user namespace
 *   maps the ids        <-- CONFINED --
 *                        -- MAPPED -->   becomes the sandbox's root, gives up rights, runs the guest
 *
 * Attaching waits for the host's disk. While other starts are under way the child does it, so that the monitor is free.
 *
 * The user namespace comes last, so it owns none of the others: whatever capability code in the sandbox may gain, it
 * has none over its mounts or its network. Any failure in the child ends it, so no half-built sandbox runs.
 * Where processes may be saved, it does own a locked copy of the mounts, as CRIU demands.
 */
#include "monitor/boot.h"

#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/socket.h"
#include "monitor/checkpoint.h"
#include "monitor/disk.h"
#include "monitor/gvisor.h"
#include "monitor/job.h"
#include "monitor/kernel.h"
#include "monitor/layers.h"
#include "monitor/network.h"
#include "monitor/rootfs.h"
#include "monitor/shares.h"
#include "monitor/user_limits.h"

#define BOOT_TIME_MAX MINUTE_MS
#define OPEN_FILES_MAX 65536
/* The one limit at which the kernel does not hand a core dump to the host's crash handler either. */
#define NO_CORE_DUMPS 1

#define CAP(name) (UINT64_C(1) << CAP_##name)
#define KEPT_CAPABILITIES                                                                                              \
	(CAP(CHOWN) | CAP(DAC_OVERRIDE) | CAP(FOWNER) | CAP(FSETID) | CAP(KILL) | CAP(SETGID) | CAP(SETUID) |          \
	 CAP(SETPCAP) | CAP(SETFCAP) | CAP(SYS_CHROOT))

enum {
	BOOT_PARTED = 1,
	BOOT_DISK,
	BOOT_CONFINED,
	BOOT_MAPPED
};

struct boot {
	struct box *box;
	const struct host *host;
	struct launch launch;
	struct cgroup_entry entry;
	struct monitor_limits limits; /* as the host counts */
	struct sharing sharing;
	struct gvisor gvisor;
	int channel;
	int blank;  /* borrowed; -1 unless the image is yet to be made */
	int device; /* kept open until the child has mounted it */
	char *device_path;
	bool child_attaches;
	int64_t deadline;
	bool is_mapped;
};

void boot_free(struct boot *boot)
{
	close_fd(&boot->device);
	free(boot->device_path);
	close_fd(&boot->channel);
	close_fd(&boot->entry.birthplace);
	close_fd(&boot->entry.namespace);
	free(boot);
}

int boot_channel(const struct boot *boot)
{
	return boot->channel;
}

int64_t boot_deadline(const struct boot *boot)
{
	return boot->deadline;
}

int boot_make_namespaces(const struct box *box, const struct cgroup_entry *entry, int proc,
                         struct network_listeners *listeners, struct error *err)
{
	if (cgroup_enter(&box->cgroup, entry, err) < 0)
		return -1;
	if (setsid() < 0 || unshare(CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS) < 0 ||
	    sethostname(SANDBOX_HOST_NAME, sizeof(SANDBOX_HOST_NAME) - 1) < 0 || setdomainname("", 0) < 0)
		return error_errno(err, "make namespaces");
	/* Nobody in the sandbox has the capability for low ports, so they are open to all. */
	if (file_write(proc, "sys/net/ipv4/ip_unprivileged_port_start", "0", 1, 0, err) < 0)
		return -1;
	return network_set_up(listeners, err);
}

/* Only the monitor can reach it by name, and the server through the descriptor that it is given. */
static int listen_as_guest(struct boot *boot, struct error *err)
{
	auto_close int folder = folder_open(AT_FDCWD, box_path(boot->box, "").text, err);

	boot->launch.listener = folder < 0 ? -1 : socket_listen_at(folder, BOX_SOCKET, 0666, err);
	return boot->launch.listener < 0 ? -1 : 0;
}

static int lower_limit(int resource, rlim_t value)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return -1;
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, value);
	return setrlimit(resource, &limit);
}

/* A new user namespace takes its maker's RLIMIT_NPROC as the limit of all its users together. */
static int set_limits(const struct boot *boot, struct error *err)
{
	const struct monitor_limits *limits = &boot->limits;
	rlim_t processes =
		boot->launch.process_limit < 0 ? RLIM_INFINITY : (rlim_t)limits->process_count + GUEST_PROCESSES;

	if (sched_setaffinity(0, sizeof(cpu_set_t), &boot->box->cpus) < 0 || lower_limit(RLIMIT_NPROC, processes) < 0 ||
	    lower_limit(RLIMIT_NOFILE, OPEN_FILES_MAX) < 0 || lower_limit(RLIMIT_CORE, NO_CORE_DUMPS) < 0 ||
	    lower_limit(RLIMIT_RTPRIO, 0) < 0 ||
	    lower_limit(RLIMIT_FSIZE,
	                boot->box->has_image || boot->box->on_gvisor ? RLIM_INFINITY : limits->disk_mb * MIB) < 0)
		return error_errno(err, "set the sandbox's limits");
	return 0;
}

/*
 * The kernel charges a namespace's processes, inotify watches and the like to whoever made it. So each is made by an
 * id of its own, and no sandbox can use up root's or another's. The capabilities stay for this one step.
 *
 * But where root lacks CAP_SYS_RESOURCE, as in a container, CRIU can read the limits only in a namespace that root
 * made.
 */
static int make_user_namespace(const struct boot *boot, int proc, struct user_limits *limits, struct error *err)
{
	bool as_root = boot->box->is_savable && prctl(PR_CAPBSET_READ, CAP_SYS_RESOURCE) != 1;
	uid_t owner = as_root ? 0 : boot->host->ids.uid + boot->box->owner;
	gid_t group = boot->host->ids.gid;

	*limits = as_root ? user_limits_part_of_roots(proc) : (struct user_limits){0};
	if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0 || setgroups(0, NULL) < 0 ||
	    setresgid(group, group, group) < 0 || setresuid(owner, owner, owner) < 0)
		return error_errno(err, "take the sandboxes' ids");
	/* The change of user gave this process's files in /proc to the host's root, and the monitor must write its
	 * maps. */
	if (unshare(CLONE_NEWUSER) < 0 || prctl(PR_SET_DUMPABLE, 1) < 0)
		return error_errno(err, "make a user namespace");
	return 0;
}

/* The kernel locks the mounts as it copies them. A time namespace lets restored clocks go on, even after a reboot. */
static int suit_criu(int proc, struct error *err)
{
	if (unshare(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWTIME) < 0)
		return error_errno(err, "make namespaces that CRIU can save");

	auto_close int time = openat(proc, "self/ns/time_for_children", O_RDONLY | O_CLOEXEC);
	return time < 0 || setns(time, CLONE_NEWTIME) < 0 ? error_errno(err, "enter a time namespace") : 0;
}

static int become_sandbox_root(const struct boot *boot, int proc, struct error *err)
{
	if (setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0)
		return error_errno(err, "become the sandbox's root");
	if (boot->box->on_gvisor)
		return 0;
	if (boot->box->is_savable && suit_criu(proc, err) < 0)
		return -1;
	/* The guest gets, at exec, those that stay in the bounding set. */
	for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
		if (!(KEPT_CAPABILITIES >> capability & 1) && prctl(PR_CAPBSET_DROP, capability) < 0)
			return error_errno(err, "give up capabilities");
	if (sharing_confine(&boot->sharing, &boot->host->filter, err) < 0)
		return -1;
	return filter_load(&boot->host->filter, err);
}

static int run_guest(const struct boot *boot, struct error *err)
{
	auto_close int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	auto_strings arguments = {0};
	sigset_t no_signals;

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (dup2(nothing, fd) < 0)
			return error_errno(err, "open /dev/null");
	for (int number = 1; number < NSIG; number++)
		(void)signal(number, number == SIGXFSZ ? SIG_IGN : SIG_DFL);
	sigemptyset(&no_signals);
	sigprocmask(SIG_SETMASK, &no_signals, NULL);
	if (boot->box->on_gvisor)
		return gvisor_run(&boot->gvisor, err);
	launch_prepare(&boot->launch, &arguments);
	if (boot->box->is_savable)
		execve(ROOTFS_PROGRAM, strings_vector(&arguments), (char *const[]){NULL});
	else
		fexecve(boot->host->guest, strings_vector(&arguments), (char *const[]){NULL});
	return error_errno(err, "run the guest");
}

static int attach_disk(struct boot *boot, struct error *err)
{
	const struct box *box = boot->box;
	const struct box_path image = box_path(box, BOX_IMAGE);

	if (!box->has_image)
		return 0;
	boot->device = boot->blank >= 0 ? image_attach_new(boot->blank, image.text, box->spec.limits.disk_mb,
	                                                   &boot->device_path, err)
	                                : image_attach(image.text, &boot->device_path, err);
	return boot->device < 0 ? -1 : disk_note_device(box, boot->device_path, err);
}

static int enter_root(struct boot *boot, int proc, struct error *err)
{
	const struct box *box = boot->box;
	auto_message disk = {0};

	if ((box->on_gvisor ? gvisor_open(&boot->gvisor, box, boot->host, err) : listen_as_guest(boot, err)) < 0 ||
	    sharing_open(&boot->sharing, proc, err) < 0 ||
	    message_expect(boot->channel, BOOT_DISK, &disk, boot->deadline, err) < 0)
		return -1;

	const char *device = boot->child_attaches ? boot->device_path : message_get_text(&disk);
	if (rootfs_enter(box, boot->host, device, err) < 0 || sharing_attach(&boot->sharing, err) < 0)
		return -1;
	return box->on_gvisor ? gvisor_enter_jail(&boot->gvisor, box, boot->host, err) : 0;
}

/* Returns only if it fails. */
static int become_guest(struct boot *boot, struct error *err)
{
	auto_close int proc = kernel_open_new_proc();
	auto_message message = {0};
	struct network_listeners listeners;
	struct user_limits user_limits;

	if (proc < 0)
		return error_errno(err, "mount /proc");
	if ((boot->child_attaches && attach_disk(boot, err) < 0) ||
	    cgroup_open_workload(&boot->box->cgroup, &boot->launch, err) < 0 ||
	    boot_make_namespaces(boot->box, &boot->entry, proc, &listeners, err) < 0 || enter_root(boot, proc, err) < 0)
		return -1;

	message_reset(&message, BOOT_CONFINED);
	message_put_fd(&message, listeners.tcp);
	message_put_fd(&message, listeners.dns);
	if (set_limits(boot, err) < 0 || make_user_namespace(boot, proc, &user_limits, err) < 0 ||
	    message_send(boot->channel, &message, boot->deadline, err) < 0 ||
	    message_expect(boot->channel, BOOT_MAPPED, &message, boot->deadline, err) < 0 ||
	    user_limits_set(&user_limits, proc, err) < 0)
		return -1;
	return become_sandbox_root(boot, proc, err) < 0 ? -1 : run_guest(boot, err);
}

/* Closes the monitor's descriptors at once: were it killed now, its lock and its clients should not wait on this. */
static _Noreturn void run_child(struct boot *boot)
{
	const int keep[] = {boot->channel, boot->entry.namespace, boot->host->guest, boot->blank};
	struct error err, ignored;

	job_close_all_but(keep, ARRAY_SIZE(keep));
	if (message_send_empty(boot->channel, BOOT_PARTED, boot->deadline, &err) == 0)
		become_guest(boot, &err);
	if (err.errnum != ENOSPC)
		ids_explain_refusal(&err);
	message_send_error(boot->channel, &err, boot->deadline, &ignored);
	_exit(EXIT_FAILURE);
}

/* Until then the two have one table of descriptors, which the monitor must leave alone. */
static int await_parting(const struct boot *boot, struct error *err)
{
	struct pollfd watched[] = {{boot->channel, POLLIN}, {boot->box->handles.pidfd, POLLIN}};
	auto_message message = {0};

	poll(watched, ARRAY_SIZE(watched), deadline_timeout(boot->deadline));
	if (!watched[0].revents) {
		kernel_signal(watched[1].fd, SIGKILL);
		return error_set(err, ERROR_DISCONNECTED, "the child does not run");
	}
	return message_expect(boot->channel, BOOT_PARTED, &message, boot->deadline, err);
}

/* With thousands of sandboxes, copying all their handles and closing them again would add 2 ms to a start. */
static int start_child(struct boot *boot, struct error *err)
{
	struct box *box = boot->box;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "make a socket pair");

	auto_close int childs_end = ends[1];
	box->pid = kernel_clone(CLONE_NEWPID | CLONE_NEWNS | CLONE_FILES, boot->entry.birthplace, &box->handles.pidfd);
	boot->channel = box->pid == 0 ? childs_end : ends[0];
	if (box->pid == 0)
		run_child(boot);
	if (box->pid > 0)
		return await_parting(boot, err);
	box->handles.pidfd = -1;
	return error_errno(err, "start the guest");
}

/* If a message cannot be sent, the child has ended, and its answer tells why. */
static void tell_child(const struct boot *boot, const struct message *message)
{
	struct error ignored;

	message_send(boot->channel, message, boot->deadline, &ignored);
}

static int give_disk(struct boot *boot, struct error *err)
{
	auto_message message = {.type = BOOT_DISK};

	if (!boot->child_attaches && attach_disk(boot, err) < 0)
		return -1;
	boot->box->lacks_image = false;
	message_put_text(&message, boot->device_path);
	tell_child(boot, &message);
	return 0;
}

static int map_ids(struct boot *boot, struct error *err)
{
	struct box *box = boot->box;
	auto_message message = {0};

	if (message_receive(boot->channel, &message, boot->deadline, err) < 0)
		return -1;
	box->handles.listeners[0] = message_get_fd(&message);
	box->handles.listeners[1] = message_get_fd(&message);
	if (message_check(&message, err) < 0 || sharing_map_ids(&boot->sharing, box->pid, err) < 0)
		return -1;
	boot->is_mapped = true;
	message_reset(&message, BOOT_MAPPED);
	tell_child(boot, &message);
	return 0;
}

/* Running the guest closes the channel. */
static int await_guest(const struct boot *boot, struct error *err)
{
	struct box *box = boot->box;
	auto_message message = {0};

	if (message_receive(boot->channel, &message, boot->deadline, err) == 0 || err->kind != ERROR_DISCONNECTED)
		return -1;
	if (box->on_gvisor && gvisor_await_guest(box, boot->deadline, err) < 0)
		return -1;
	box->handles.guest_socket = open(box_path(box, BOX_SOCKET).text, O_PATH | O_CLOEXEC);
	return box->handles.guest_socket < 0 ? error_errno(err, "open the guest's socket") : 0;
}

int boot_step(struct boot *boot, struct error *err)
{
	if (boot->is_mapped)
		return await_guest(boot, err);
	return map_ids(boot, err) < 0 ? -1 : BOOT_GOES_ON;
}

static int choose_host_layer(struct box *box, const struct host *host, struct error *err)
{
	free(take_ptr(box->host_layer));
	if (!strings_contain(&box->spec.layers, MONITOR_HOST_LAYER))
		return 0;
	box->host_layer = host_layer_get(&host->ids, host->guest, err);
	return box->host_layer ? 0 : -1;
}

static int workload_process_limit(const struct box *box)
{
	struct rlimit own = {RLIM_INFINITY, RLIM_INFINITY};

	if (box->cgroup.folders[CONTROLLER_PIDS])
		return -1;
	getrlimit(RLIMIT_NPROC, &own);
	return (int)MIN(MIN(own.rlim_max, box->spec.limits.process_count), INT32_MAX);
}

static int begin(struct boot *boot, struct host *host, struct error *err)
{
	struct box *box = boot->box;

	cgroup_free(&box->cgroup);
	cgroup_name(&box->cgroup, &host->cgroup, box->id);
	host_pick_cpus(host, box->spec.limits.cpu_count, &box->cpus);
	boot->launch.process_limit = workload_process_limit(box);
	box->on_gvisor = host->runsc != NULL;
	if (box->on_gvisor)
		boot->limits.process_count = MIN(boot->limits.process_count, UINT16_MAX) * GVISOR_TASKS_PER_PROCESS;
	box->is_savable = checkpoint_is_possible(box, host);
	if (box->is_savable && checkpoint_give_program(box, HOST_GUEST_FILE, err) < 0)
		return -1;
	if (box->lacks_image && (boot->blank = blanks_find(&host->blanks, box->spec.limits.disk_mb, err)) < 0)
		return -1;
	boot->deadline = deadline_in(BOOT_TIME_MAX);
	if (choose_host_layer(box, host, err) < 0 || sharing_begin(&boot->sharing, box, host, err) < 0 ||
	    box_save_run(box, err) < 0 || cgroup_create(&box->cgroup, host->ids.uid, &boot->entry, err) < 0)
		return -1;
	if (start_child(boot, err) < 0 || give_disk(boot, err) < 0 || box_save_guest(box, err) < 0)
		return -1;
	return cgroup_limit(&box->cgroup, &boot->limits, false, err);
}

struct boot *boot_begin(struct box *box, struct host *host, bool among_others, struct error *err)
{
	CLEANUP(boot_freep) struct boot *boot = xnew(struct boot);

	*boot = (struct boot){box, host, LAUNCH_NONE, {-1, -1}, box->spec.limits, .child_attaches = among_others};
	boot->channel = boot->blank = boot->device = -1;
	return begin(boot, host, err) < 0 ? NULL : take_ptr(boot);
}
