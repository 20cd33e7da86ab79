#include "monitor/host.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "monitor/gvisor.h"
#include "monitor/job.h"
#include "monitor/kernel.h"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10
#endif
#ifndef F_SEAL_EXEC
#define F_SEAL_EXEC 0x20
#endif

static int load_guest(const char *path, struct error *err)
{
	const unsigned int flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
	auto_close int source = open(path, O_RDONLY | O_CLOEXEC);
	if (source < 0)
		return error_errno(err, "open %s", path);

	/* Kernels before 6.3 refuse the flag that later ones may insist on. */
	auto_close int copy = memfd_create(LAUNCH_PROGRAM_NAME, flags | MFD_EXEC);
	if (copy < 0 && errno == EINVAL)
		copy = memfd_create(LAUNCH_PROGRAM_NAME, flags);

	ssize_t put = copy < 0 ? -1 : 1;
	while (put > 0)
		put = sendfile(copy, source, NULL, GIB);
	/* A sandbox that owns the copy must not make it unfit to run. Kernels before 6.3 cannot prevent that. */
	fcntl(copy, F_ADD_SEALS, F_SEAL_EXEC);
	if (put < 0 || fcntl(copy, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0)
		return error_errno(err, "load %s", path);
	return take_fd(&copy);
}

/*
 * AppArmor lets a user namespace be made, and then denies every right within it; a container that hides parts of its
 * /proc gets no other. Only trying tells.
 */
static int try_namespaces(struct error *err)
{
	auto_close int pidfd = -1;
	pid_t child = kernel_clone(CLONE_NEWNS | CLONE_NEWPID, -1, &pidfd);
	int status = 0;

	if (child == 0)
		_exit(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 || kernel_open_new_proc() < 0 ? errno : 0);
	if (child > 0 && waitpid(child, &status, 0) == child && (errno = WEXITSTATUS(status)) == 0)
		return 0;
	error_fill_errno(err, "make namespaces");
	return ids_explain_refusal(err);
}

static void note(struct host *host, enum monitor_feature feature, enum monitor_support support, const char *means,
                 const struct error *lack)
{
	struct monitor_finding *finding = &host->report.features[feature];

	finding->support = support;
	snprintf(finding->detail, sizeof(finding->detail), "%s%s%s", means, lack ? ": " : "",
	         lack ? lack->message : "");
}

static void examine_cgroups(struct host *host, const char *root)
{
	static const struct {
		enum monitor_feature feature;
		enum controller controller;
		enum monitor_support otherwise;
		const char *other_means;
	} uses[] = {
		{MONITOR_MEMORY_LIMIT, CONTROLLER_MEMORY, MONITOR_PARTIAL, "by watching, so a fast program overshoots"},
		{MONITOR_CPU_LIMIT, CONTROLLER_CPU, MONITOR_PARTIAL, "by CPU affinity, which a program can undo"},
		{MONITOR_PROCESS_LIMIT, CONTROLLER_PIDS, MONITOR_ENFORCED, "by RLIMIT_NPROC"},
		{MONITOR_PAUSE, CONTROLLER_FREEZER, MONITOR_PARTIAL, "by signals, which a program can notice"},
	};
	struct error lacks[CONTROLLER_COUNT] = {0};

	cgroup_discover(&host->cgroup, root, lacks);
	host->report.can_relimit = host->cgroup.folders[CONTROLLER_PIDS] != NULL;
	for (size_t i = 0; i < ARRAY_SIZE(uses); i++) {
		const char *means = host->cgroup.version == 2 ? "by cgroup v2" : "by cgroup v1";
		const struct error *lack = uses[i].otherwise == MONITOR_ENFORCED ? NULL : &lacks[uses[i].controller];

		if (host->cgroup.folders[uses[i].controller])
			note(host, uses[i].feature, MONITOR_ENFORCED, means, NULL);
		else
			note(host, uses[i].feature, uses[i].otherwise, uses[i].other_means, lack);
	}
}

/* The kernel says only "Invalid argument" when a file system cannot hold an overlay's changes. */
static int check_state_folder(struct error *err)
{
	static const struct {
		long type;
		const char *name;
	} unfit[] = {
		{NFS_SUPER_MAGIC, "NFS"},
		{OVERLAYFS_SUPER_MAGIC, "overlayfs"},
		{ECRYPTFS_SUPER_MAGIC, "eCryptfs"},
		{V9FS_MAGIC, "9p"},
		{AFS_FS_MAGIC, "AFS"},
		{0xff534d42, "SMB"},
		{0xfe534d42, "SMB"},
		{0x0bd00bd0, "Lustre"},
		{0x47504653, "GPFS"},
		{0x19830326, "BeeGFS"},
		{0x00c36400, "CephFS"},
	};
	struct statfs status;

	if (statfs(".", &status) < 0)
		return error_errno(err, "examine the state folder");
	for (size_t i = 0; i < ARRAY_SIZE(unfit); i++)
		if (status.f_type == unfit[i].type)
			return error_set(err, ERROR_UNAVAILABLE,
			                 "the state folder is on %s, which cannot hold a sandbox's files; give "
			                 "--state-dir a folder on a local disk, such as one in /var/tmp",
			                 unfit[i].name);
	return 0;
}

static int examine_disks(struct host *host, struct error *err)
{
	struct error lack;

	host->has_images = image_probe(&lack) == 0;
	if (host->has_images)
		note(host, MONITOR_DISK_LIMIT, MONITOR_ENFORCED, "by ext4 images", NULL);
	else
		note(host, MONITOR_DISK_LIMIT, MONITOR_PARTIAL, "by watching, so a fast writer overshoots", &lack);
	return host->has_images ? 0 : check_state_folder(err);
}

static int find_cpus(struct host *host, struct error *err)
{
	uint16_t start;

	if (sched_getaffinity(0, sizeof(host->cpus), &host->cpus) < 0)
		return error_errno(err, "count the CPUs");
	host->report.cpu_count = CPU_COUNT(&host->cpus);
	/* Several monitors on one host should not all begin with the same CPU. */
	random_bytes(&start, sizeof(start));
	for (start %= host->report.cpu_count; start > 0; start--)
		host_pick_cpus(host, 1, &(cpu_set_t){0});
	return 0;
}

static void note_isolation(struct host *host, const struct error *lack_of_ids)
{
	if (host->ids.is_single)
		note(host, MONITOR_ISOLATION, MONITOR_PARTIAL,
		     "a sandbox has one user, root, who on the host is you; more take subordinate ids and a new state "
		     "folder",
		     lack_of_ids);
	else
		note(host, MONITOR_ISOLATION, MONITOR_ENFORCED,
		     host->ids.rootless ? "by namespaces and seccomp, without root" : "by namespaces and seccomp",
		     NULL);
}

int host_open(struct host *host, const char *guest_path, const char *cgroup_root, int earlier_namespace,
              struct error *err)
{
	struct error lack_of_ids;

	*host = (struct host){.guest = -1};
	/* First, as in a user namespace the monitor could no longer tell what its user may do. */
	examine_cgroups(host, cgroup_root);
	if (ids_acquire(&host->ids, earlier_namespace, &lack_of_ids, err) < 0 || try_namespaces(err) < 0 ||
	    find_cpus(host, err) < 0)
		return -1;
	note_isolation(host, &lack_of_ids);
	if (examine_disks(host, err) < 0)
		return -1;
	host->guest = load_guest(guest_path, err);
	return host->guest < 0 ? -1 : filter_compile(&host->filter, !host->has_images, err);
}

int host_use_gvisor(struct host *host, const char *runsc, struct error *err)
{
	/* Signals and the watcher would hit gVisor's own processes. */
	if (!host->cgroup.folders[CONTROLLER_MEMORY] || !host->cgroup.folders[CONTROLLER_FREEZER] ||
	    host->ids.is_single)
		return error_set(err, ERROR_UNAVAILABLE,
		                 "--isolation gvisor needs cgroups and subordinate ids; \"cubby doctor\" without it "
		                 "says what this host lacks");
	host->runsc = gvisor_find(runsc, err);
	if (!host->runsc)
		return -1;
	host->report.can_relimit = false;
	note(host, MONITOR_ISOLATION, MONITOR_ENFORCED, "by gVisor, within namespaces", NULL);
	return 0;
}

/* Replaces the file, whose earlier links keep the guest that they had. */
static bool write_guest_file(const struct host *host)
{
	auto_free char *path = xasprintf("/proc/self/fd/%d", host->guest);
	auto_buffer program = {0};
	struct error ignored;

	return file_read(AT_FDCWD, path, &program, GIB, &ignored) == 0 &&
	       file_replace(AT_FDCWD, HOST_GUEST_FILE, program.data, program.size, 0755, &ignored) == 0 &&
	       access(HOST_GUEST_FILE, X_OK) == 0;
}

static const char *lack_for_criu(const struct host *host, const char *setting, const char *path)
{
	if (text_equal(setting, "none"))
		return "CRIU is turned off by --criu none";
	if (host->runsc)
		return "CRIU cannot save gVisor";
	if (host->ids.rootless)
		return "CRIU needs a server that was started as root";
	if (!path || access(path, X_OK) < 0)
		return *setting ? "--criu names no program" : "CRIU is not installed: sudo apt-get install criu";
	if (!host->cgroup.folders[CONTROLLER_FREEZER] || !host->cgroup.folders[CONTROLLER_PIDS])
		return "CRIU needs cgroups that freeze and count processes";
	if (access("/proc/self/ns/time", F_OK) < 0)
		return "CRIU needs a kernel with time namespaces";
	return write_guest_file(host) ? NULL : "CRIU needs a state folder that has room, and is not mounted noexec";
}

void host_find_criu(struct host *host, const char *setting)
{
	auto_free char *path = *setting ? xstrdup(setting) : program_find("criu");
	const char *lack = lack_for_criu(host, setting, path);

	unlink(MONITOR_FOLDER "/" CRIU_FINDINGS);
	note(host, MONITOR_MEMORY_SNAPSHOTS, lack ? MONITOR_MISSING : MONITOR_ENFORCED,
	     lack ? lack : "they keep files and processes, by CRIU", NULL);
	host->criu = lack ? NULL : take_ptr(path);
}

void host_close(struct host *host)
{
	free(host->criu);
	free(host->runsc);
	cgroup_free(&host->cgroup);
	filter_free(&host->filter);
	blanks_free(&host->blanks);
	close_fd(&host->guest);
}

void host_pick_cpus(struct host *host, uint32_t count, cpu_set_t *cpus)
{
	CPU_ZERO(cpus);
	for (count = MIN(count, host->report.cpu_count); count > 0; count--) {
		do
			host->last_cpu = (host->last_cpu + 1) % CPU_SETSIZE;
		while (!CPU_ISSET(host->last_cpu, &host->cpus));
		CPU_SET(host->last_cpu, cpus);
	}
}
