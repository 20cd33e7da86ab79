#include "monitor/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "monitor/kernel.h"
#include "monitor/record.h"

#define CPU_PERIOD_US 100000 /* the kernel's default */
/* A process may count as a member for a moment after it was reaped. */
#define LEAVING_TIME_MAX (10 * SECOND_MS)

static const struct monitor_limits guests_share = {
	.memory_mb = GUEST_MEMORY_MB, .cpu_count = 1, .process_count = GUEST_PROCESSES};

const char *controller_name(enum controller controller)
{
	static const char *const names[CONTROLLER_COUNT] = {"memory", "pids", "cpu", "cpuacct", "freezer"};

	return names[controller];
}

static bool is_taken(const struct cgroup *own, const char *name)
{
	for (int i = 0; i < CONTROLLER_COUNT; i++) {
		auto_free char *path = own->folders[i] ? xasprintf("%s/%s", own->folders[i], name) : NULL;

		if (path)
			return access(path, F_OK) == 0;
	}
	return false;
}

void cgroup_name(struct cgroup *group, const struct cgroup *own, const char *id)
{
	auto_free char *name = xasprintf("cubby-%s", id);

	/* A sandbox that was restored from a backup may run beside its original. */
	for (int copy = 2; is_taken(own, name); copy++) {
		free(name);
		name = xasprintf("cubby-%s.%d", id, copy);
	}
	*group = (struct cgroup){.version = own->version};
	for (int i = 0; i < CONTROLLER_COUNT; i++)
		if (own->folders[i])
			group->folders[i] = xasprintf("%s/%s", own->folders[i], name);
}

void cgroup_save(const struct cgroup *group, struct strings *record)
{
	record_set_number(record, "cgroup", group->version);
	for (int i = 0; i < CONTROLLER_COUNT; i++)
		if (group->folders[i])
			variables_set(record, controller_name(i), group->folders[i]);
}

void cgroup_load(struct cgroup *group, const struct strings *record)
{
	group->version = (int)record_number(record, "cgroup");
	for (int i = 0; i < CONTROLLER_COUNT; i++)
		group->folders[i] = xstrdup_or_null(variables_get(record, controller_name(i)));
}

void cgroup_free(struct cgroup *group)
{
	for (int i = 0; i < CONTROLLER_COUNT; i++)
		free(group->folders[i]);
	*group = (struct cgroup){0};
}

/* The controller's folder, unless an earlier controller shares it: a loop over this visits each hierarchy once. */
static const char *hierarchy(const struct cgroup *group, int controller)
{
	for (int i = 0; i < controller; i++)
		if (text_equal(group->folders[i], group->folders[controller]))
			return NULL;
	return group->folders[controller];
}

static bool limits_anything(int controller)
{
	return controller <= CONTROLLER_CPU;
}

const char *cgroup_unified_folder(const struct cgroup *group)
{
	return group->version == 2 ? group->folders[CONTROLLER_FREEZER] : NULL;
}

static int make_folder(const char *folder, const char *leaf, struct error *err)
{
	auto_free char *path = xasprintf("%s%s", folder, leaf);

	return mkdir(path, 0755) < 0 ? error_errno(err, "make cgroup %s", path) : 0;
}

static int open_file(const char *folder, const char *name, int flags, int *fd, struct error *err)
{
	auto_free char *path = xasprintf("%s/%s", folder, name);

	*fd = open(path, flags | O_CLOEXEC);
	return *fd < 0 ? error_errno(err, "open %s", path) : 0;
}

/* A namespace is rooted where its first process is, and only a cgroup without controlled children may have one. */
static int make_namespace(const char *folder, int *namespace, struct error *err)
{
	auto_close int birthplace = -1, pidfd = -1;
	pid_t monitor = getpid();

	if (open_file(folder, ".", O_DIRECTORY, &birthplace, err) < 0)
		return -1;

	pid_t founder = kernel_clone(CLONE_NEWCGROUP, birthplace, &pidfd);
	if (founder < 0)
		return error_errno(err, "make a cgroup namespace");
	if (founder == 0) {
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == monitor)
			pause();
		_exit(EXIT_SUCCESS);
	}

	auto_free char *process = xasprintf("/proc/%d", founder);
	int result = open_file(process, "ns/cgroup", O_RDONLY, namespace, err);
	kernel_signal(pidfd, SIGKILL);
	waitpid(founder, NULL, 0);
	return result;
}

static int enable_controllers(const struct cgroup *group, const char *folder, struct error *err)
{
	int64_t deadline = deadline_in(LEAVING_TIME_MAX);
	auto_buffer list = {0};

	for (int i = 0; limits_anything(i); i++)
		if (group->folders[i])
			buffer_printf(&list, "+%s ", controller_name(i));
	while (list.size && kernel_file_set(folder, "cgroup.subtree_control", list.data, err) < 0) {
		if (err->errnum != EBUSY || deadline_passed(deadline))
			return -1;
		clock_sleep_ms(1);
	}
	return 0;
}

/* Starting a process in another cgroup takes the right to write to that one's list and to their common parent's. */
static int open_workload_to(const char *folder, uid_t uid, struct error *err)
{
	auto_free char *parent = xasprintf("%s/cgroup.procs", folder);
	auto_free char *workload = xasprintf("%s/workload/cgroup.procs", folder);

	if (chown(parent, uid, (gid_t)-1) < 0 || chown(workload, uid, (gid_t)-1) < 0)
		return error_errno(err, "open the workload's cgroup to the guest");
	return 0;
}

static int make_unified(const struct cgroup *group, uid_t guest_uid, struct cgroup_entry *entry, struct error *err)
{
	const char *folder = cgroup_unified_folder(group);

	if (make_folder(folder, "", err) < 0 || make_namespace(folder, &entry->namespace, err) < 0 ||
	    enable_controllers(group, folder, err) < 0 || make_folder(folder, "/guest", err) < 0 ||
	    make_folder(folder, "/workload", err) < 0 || open_workload_to(folder, guest_uid, err) < 0)
		return -1;
	return open_file(folder, "guest", O_DIRECTORY, &entry->birthplace, err);
}

static int make_hierarchies(const struct cgroup *group, struct error *err)
{
	for (int i = 0; i < CONTROLLER_COUNT; i++) {
		const char *folder = hierarchy(group, i);

		if (folder && (make_folder(folder, "", err) < 0 ||
		               (limits_anything(i) && make_folder(folder, "/workload", err) < 0)))
			return -1;
	}
	return 0;
}

/* Sets a file of the leaf "/workload", or of the whole sandbox for "". */
static int set_limit(const struct cgroup *group, enum controller controller, const char *leaf, const char *name,
                     uint64_t value, struct error *err)
{
	if (!group->folders[controller])
		return 0;

	auto_free char *folder = xasprintf("%s%s", group->folders[controller], leaf);
	auto_free char *text = xasprintf("%" PRIu64, value);
	return kernel_file_set(folder, name, text, err);
}

/* Swap would let a sandbox use more than its limit. Its files are absent where the kernel does not count it. */
static int limit_memory(const struct cgroup *group, const char *leaf, uint64_t bytes, struct error *err)
{
	bool v2 = group->version == 2;

	if (set_limit(group, CONTROLLER_MEMORY, leaf, v2 ? "memory.max" : "memory.limit_in_bytes", bytes, err) < 0)
		return -1;
	if (set_limit(group, CONTROLLER_MEMORY, leaf, v2 ? "memory.swap.max" : "memory.memsw.limit_in_bytes",
	              v2 ? 0 : bytes, err) == 0)
		return 0;
	if (err->errnum != ENOENT)
		return -1;
	return v2 ? 0 : set_limit(group, CONTROLLER_MEMORY, leaf, "memory.swappiness", 0, err);
}

static int limit_cpu(const struct cgroup *group, const char *leaf, uint64_t count, struct error *err)
{
	const char *name = group->version == 2 ? "cpu.max" : "cpu.cfs_quota_us";

	if (set_limit(group, CONTROLLER_CPU, leaf, name, count * CPU_PERIOD_US, err) == 0)
		return 0;
	/* v1 refuses a quota above an ancestor's, which then holds instead. */
	return group->version == 1 && err->errnum == EINVAL ? 0 : -1;
}

static int set_limits(const struct cgroup *group, const char *leaf, const struct monitor_limits *limits,
                      const struct monitor_limits *extra, struct error *err)
{
	uint64_t processes = (uint64_t)limits->process_count + extra->process_count;

	if (limit_memory(group, leaf, ((uint64_t)limits->memory_mb + extra->memory_mb) * MIB, err) < 0 ||
	    limit_cpu(group, leaf, (uint64_t)limits->cpu_count + extra->cpu_count, err) < 0)
		return -1;
	return set_limit(group, CONTROLLER_PIDS, leaf, "pids.max", processes, err);
}

int cgroup_limit_workload(const struct cgroup *group, const struct monitor_limits *limits, struct error *err)
{
	return set_limits(group, "/workload", limits, &(struct monitor_limits){0}, err);
}

static const char *leaf_folder(const struct cgroup *group, const char *leaf)
{
	return group->version == 1 && text_equal(leaf, "guest") ? "." : leaf;
}

int cgroup_list_threads(const struct cgroup *group, const char *leaf, struct strings *ids, struct error *err)
{
	auto_free char *path = xasprintf("%s/%s/%s", group->folders[CONTROLLER_PIDS], leaf_folder(group, leaf),
	                                 group->version == 2 ? "cgroup.threads" : "tasks");
	auto_buffer list = {0};

	if (file_read(AT_FDCWD, path, &list, 64 * MIB, err) < 0)
		return -1;
	strings_split(ids, buffer_text(&list), "\n");
	return 0;
}

int cgroup_move(const struct cgroup *group, const char *leaf, pid_t pid, struct error *err)
{
	const char *folder = leaf_folder(group, leaf);
	auto_free char *list = xasprintf("%s/%s", folder, pid == 0 && group->version == 1 ? "tasks" : "cgroup.procs");
	auto_free char *number = xasprintf("%d", pid);

	for (int i = 0; limits_anything(i); i++)
		if (hierarchy(group, i) && kernel_file_set(group->folders[i], list, number, err) < 0)
			return -1;
	return 0;
}

int cgroup_create(const struct cgroup *group, uid_t guest_uid, struct cgroup_entry *entry, struct error *err)
{
	return cgroup_unified_folder(group) ? make_unified(group, guest_uid, entry, err) : make_hierarchies(group, err);
}

int cgroup_limit(const struct cgroup *group, const struct monitor_limits *limits, bool for_restore, struct error *err)
{
	if (set_limits(group, "", limits, &guests_share, err) < 0)
		return -1;
	return for_restore ? set_limits(group, "/workload", limits, &guests_share, err)
	                   : cgroup_limit_workload(group, limits, err);
}

/* v1 refuses a limit that would cross one of these, so they are lifted first. */
static void lift_v1_bounds(const struct cgroup *group)
{
	static const struct {
		enum controller controller;
		const char *name;
	} bounds[] = {
		{CONTROLLER_MEMORY, "memory.memsw.limit_in_bytes"},
		{CONTROLLER_MEMORY, "workload/memory.memsw.limit_in_bytes"},
		{CONTROLLER_CPU, "workload/cpu.cfs_quota_us"},
		{CONTROLLER_CPU, "cpu.cfs_quota_us"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(bounds); i++)
		if (group->folders[bounds[i].controller])
			kernel_file_set(group->folders[bounds[i].controller], bounds[i].name, "-1", &(struct error){0});
}

int cgroup_relimit(const struct cgroup *group, const struct monitor_limits *limits, struct error *err)
{
	if (group->version == 1)
		lift_v1_bounds(group);
	return cgroup_limit(group, limits, false, err);
}

static int remove_folder(const char *folder, const char *leaf, int64_t deadline, struct error *err)
{
	auto_free char *path = xasprintf("%s%s", folder, leaf);

	while (rmdir(path) < 0 && errno != ENOENT) {
		if (errno != EBUSY || deadline_passed(deadline))
			return error_errno(err, "remove cgroup %s", path);
		clock_sleep_ms(1);
	}
	return 0;
}

int cgroup_remove(const struct cgroup *group, struct error *err)
{
	static const char *const leaves_first[] = {"/workload", "/guest", ""};
	int64_t deadline = deadline_in(LEAVING_TIME_MAX);

	for (int i = 0; i < CONTROLLER_COUNT; i++)
		for (size_t leaf = 0; hierarchy(group, i) && leaf < ARRAY_SIZE(leaves_first); leaf++)
			if (remove_folder(group->folders[i], leaves_first[leaf], deadline, err) < 0)
				return -1;
	return 0;
}

/* A thread that moves itself through v1's "tasks" is spared the global lock of "cgroup.procs", and some 15 ms. */
int cgroup_enter(const struct cgroup *group, const struct cgroup_entry *entry, struct error *err)
{
	for (int i = 0; group->version == 1 && i < CONTROLLER_COUNT; i++)
		if (hierarchy(group, i) && kernel_file_set(group->folders[i], "tasks", "0", err) < 0)
			return -1;
	if ((entry->namespace >= 0 ? setns(entry->namespace, CLONE_NEWCGROUP) : unshare(CLONE_NEWCGROUP)) < 0)
		return error_errno(err, "enter a cgroup namespace");
	return 0;
}

int cgroup_open_workload(const struct cgroup *group, struct launch *launch, struct error *err)
{
	const char *memory = group->folders[CONTROLLER_MEMORY];
	const char *events = group->version == 2 ? "workload/memory.events" : "workload/memory.oom_control";

	if (cgroup_unified_folder(group)) {
		auto_free char *workload = xasprintf("%s/workload", cgroup_unified_folder(group));

		launch->workload[0] = kernel_open_detached(workload);
		if (launch->workload[0] < 0)
			return error_errno(err, "open %s", workload);
	}
	for (int i = 0; group->version == 1 && limits_anything(i); i++)
		if (hierarchy(group, i) &&
		    open_file(group->folders[i], "workload/tasks", O_WRONLY, &launch->workload[i], err) < 0)
			return -1;
	return memory ? open_file(memory, events, O_RDONLY, &launch->memory_events, err) : 0;
}

/* v1 tries again for its stragglers each time that it is asked. */
int cgroup_freeze(const struct cgroup *group, int64_t deadline, struct error *err)
{
	const char *folder = group->folders[CONTROLLER_FREEZER];
	bool v2 = group->version == 2;
	char state[128];

	for (;;) {
		if (kernel_file_set(folder, v2 ? "cgroup.freeze" : "freezer.state", v2 ? "1" : "FROZEN", err) < 0)
			return -1;
		kernel_file_get(folder, v2 ? "cgroup.events" : "freezer.state", state, sizeof(state));
		if (v2 ? kernel_counter(state, "frozen") == 1 : text_equal(state, "FROZEN\n"))
			return 0;
		if (deadline_passed(deadline))
			return error_set(err, ERROR_TIMEOUT, "a process is stuck in the kernel, and does not freeze");
		clock_sleep_ms(1);
	}
}

int cgroup_thaw(const struct cgroup *group, struct error *err)
{
	bool v2 = group->version == 2;

	return kernel_file_set(group->folders[CONTROLLER_FREEZER], v2 ? "cgroup.freeze" : "freezer.state",
	                       v2 ? "0" : "THAWED", err);
}

void cgroup_measure(const struct cgroup *group, struct monitor_usage *usage)
{
	const char *cpu = group->folders[CONTROLLER_CPUACCT], *memory = group->folders[CONTROLLER_MEMORY];
	bool v2 = group->version == 2;
	char text[4 * KIB];

	if (cpu) {
		kernel_file_get(cpu, v2 ? "cpu.stat" : "cpuacct.usage", text, sizeof(text));
		usage->cpu_us = v2 ? kernel_counter(text, "usage_usec") : strtoull(text, NULL, 10) / 1000;
	}
	if (memory) {
		kernel_file_get(memory, "memory.stat", text, sizeof(text));

		/* The kernel counts shared memory as cache, though it cannot drop it. */
		uint64_t shared = kernel_counter(text, v2 ? "shmem" : "total_shmem");
		uint64_t cache = kernel_counter(text, v2 ? "file" : "total_cache");
		usage->memory_bytes = kernel_counter(text, v2 ? "anon" : "total_rss") + shared;
		usage->cache_bytes = cache - MIN(shared, cache);
	}
}
