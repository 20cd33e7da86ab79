#include "monitor/rootfs.h"

#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "monitor/disk.h"
#include "monitor/kernel.h"
#include "monitor/layer_store.h"
#include "monitor/mounts.h"
#include "monitor/tree.h"

#define TTY_GROUP 5
#define SHARED_MEMORY "dev/shm"
#define ONLINE_CPUS "sys/devices/system/cpu/online"
#define INERT (MS_NOSUID | MS_NODEV | MS_NOEXEC)

static const struct rootfs_part plain_parts[] = {{"", "root", "root.work"}};
static const struct rootfs_part host_parts[ROOTFS_PARTS_MAX] = {
	{"", "root", "root.work", .covered = "usr"},
	{"usr/local", "local", "local.work", IDS_USER, .host_folder = "/usr/local"},
};

static const char *const devices[] = {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"};

static const struct mount_step device_links[] = {
	{MOUNT_LINK, "dev/fd", "/proc/self/fd"},       {MOUNT_LINK, "dev/stdin", "/proc/self/fd/0"},
	{MOUNT_LINK, "dev/stdout", "/proc/self/fd/1"}, {MOUNT_LINK, "dev/stderr", "/proc/self/fd/2"},
	{MOUNT_LINK, "dev/ptmx", "pts/ptmx"},
};

/* These tell of the host, or of other sandboxes. */
static const char *const hidden_paths[] = {
	"proc/acpi",      "proc/asound", "proc/bus",           "proc/cmdline",    "proc/config.gz",  "proc/diskstats",
	"proc/driver",    "proc/fs",     "proc/interrupts",    "proc/irq",        "proc/kallsyms",   "proc/kcore",
	"proc/key-users", "proc/keys",   "proc/mdstat",        "proc/modules",    "proc/partitions", "proc/sched_debug",
	"proc/scsi",      "proc/swaps",  "proc/sysrq-trigger", "proc/timer_list",
};

/* All that /sys has: what runtimes size themselves by. */
static const char *const shown_sys_paths[] = {
	"/sys/devices/system/cpu",
	"/sys/devices/system/node",
	"/sys/kernel/mm/transparent_hugepage",
};

const struct rootfs_part *rootfs_parts(const struct box *box, size_t *count)
{
	bool has_host = strings_contain(&box->spec.layers, MONITOR_HOST_LAYER);

	*count = has_host ? ARRAY_SIZE(host_parts) : ARRAY_SIZE(plain_parts);
	return has_host ? host_parts : plain_parts;
}

const char *rootfs_host_folder(const struct rootfs_part *part)
{
	struct stat status;

	if (!part->host_folder || stat(part->host_folder, &status) < 0)
		return NULL;
	return (status.st_mode & S_IROTH) && (status.st_mode & S_IXOTH) ? part->host_folder : NULL;
}

static int prepare_part(const struct box *box, const struct rootfs_part *part, const struct ids *ids, struct error *err)
{
	struct box_path changes = box_disk_path(box, part->changes);

	if (mkdir(box_disk_path(box, part->scratch).text, 0700) < 0 && errno != EEXIST)
		return error_errno(err, "make %s", part->scratch);
	if (mkdir(changes.text, 0755) < 0)
		return errno == EEXIST ? 0 : error_errno(err, "make %s", changes.text);
	if (chown(changes.text, ids->uid + part->owner, ids->gid + part->owner) < 0)
		return error_errno(err, "give %s to the sandbox", changes.text);
	return 0;
}

int rootfs_prepare_disk(const struct box *box, const struct ids *ids, struct error *err)
{
	size_t count;
	const struct rootfs_part *parts = rootfs_parts(box, &count);

	for (size_t i = 0; i < count; i++)
		if (prepare_part(box, &parts[i], ids, err) < 0)
			return -1;
	return 0;
}

/* Lists, the topmost first, the layers' folders at the part's target. A layer may be hostile, so never a link. */
static int list_lower(const struct box *box, const struct rootfs_part *part, struct strings *lower, struct error *err)
{
	for (size_t i = box->spec.layers.count; i > 0; i--) {
		const char *id = box->spec.layers.items[i - 1];
		auto_free char *path = layer_path(id, box->host_layer);
		auto_close int layer = folder_open(AT_FDCWD, path, err);
		if (layer < 0)
			return error_set(err, ERROR_INVALID, "layer %s is not installed", id);

		auto_close int folder = kernel_open_beneath(layer, *part->target ? part->target : ".");
		if (folder >= 0)
			strings_add_owned(lower, xasprintf("%s/%s", path, part->target));
	}
	return 0;
}

static int plan_part(struct mount_plan *plan, const struct box *box, const struct rootfs_part *part,
                     const struct ids *ids, struct error *err)
{
	struct overlay *overlay = xnew(struct overlay);

	overlay->base = xstrdup_or_null(rootfs_host_folder(part));
	overlay->changes = xstrdup(box_disk_path(box, part->changes).text);
	overlay->scratch = xstrdup(box_disk_path(box, part->scratch).text);
	overlay->is_volatile = !box->has_image;
	mount_plan_add(plan, (struct mount_step){MOUNT_OVERLAY, part->target, .overlay = overlay});
	/* Its owners have no ids in the sandbox, so even root there has only the rights of "others". */
	if (part->covered)
		mount_plan_add(plan, (struct mount_step){MOUNT_BIND, part->covered, "/usr"});
	return prepare_part(box, part, ids, err) < 0 ? -1 : list_lower(box, part, &overlay->lower, err);
}

static int plan_layers(struct mount_plan *plan, const struct box *box, const struct ids *ids, struct error *err)
{
	size_t count;
	const struct rootfs_part *parts = rootfs_parts(box, &count);

	for (size_t i = 0; i < count; i++)
		if (plan_part(plan, box, &parts[i], ids, err) < 0)
			return -1;
	return 0;
}

/* Were it as large as the memory limit, filling it would leave no room for the command that empties it. */
static char *shared_memory_size(const struct box *box)
{
	return xasprintf("%um", box->spec.limits.memory_mb / 2);
}

static void plan_dev(struct mount_plan *plan, const struct box *box, const struct ids *ids)
{
	auto_free char *dev = xasprintf("mode=755,size=1m,nr_inodes=1k,uid=%u,gid=%u", ids->uid, ids->gid);
	auto_free char *terminals = xasprintf("newinstance,ptmxmode=666,mode=620,max=256,gid=%u",
	                                      ids->gid + (ids->is_single ? 0 : TTY_GROUP));
	auto_free char *size = shared_memory_size(box);
	auto_free char *shared = xasprintf("mode=1777,size=%s,nr_inodes=64k,uid=%u,gid=%u", size, ids->uid, ids->gid);

	mount_plan_add(plan, (struct mount_step){MOUNT_FILESYSTEM, "dev", "tmpfs", INERT, dev});
	mount_plan_add(plan,
	               (struct mount_step){MOUNT_FILESYSTEM, "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, terminals});
	mount_plan_add(plan,
	               (struct mount_step){MOUNT_FILESYSTEM, SHARED_MEMORY, "tmpfs", MS_NOSUID | MS_NODEV, shared});
	for (size_t i = 0; i < ARRAY_SIZE(devices); i++)
		mount_plan_add(plan, (struct mount_step){MOUNT_BIND, devices[i] + 1, devices[i]});
	for (size_t i = 0; i < ARRAY_SIZE(device_links); i++)
		mount_plan_add(plan, device_links[i]);
	if (box->is_savable)
		mount_plan_add(plan,
		               (struct mount_step){MOUNT_BIND, &ROOTFS_PROGRAM[1], box_path(box, BOX_PROGRAM).text});
}

static char *new_boot_id(void)
{
	char hex[31];

	random_hex(hex, sizeof(hex));
	return xasprintf("%.8s-%.4s-4%.3s-8%.3s-%.12s\n", hex, hex + 8, hex + 12, hex + 15, hex + 18);
}

static void plan_proc(struct mount_plan *plan)
{
	auto_free char *boot_id = new_boot_id();

	mount_plan_add(plan, (struct mount_step){MOUNT_FILESYSTEM, "proc", "proc", INERT});
	mount_plan_add(plan, (struct mount_step){MOUNT_SEAL, "proc/sys"});
	mount_plan_add(plan, (struct mount_step){MOUNT_TEXT, "proc/sys/kernel/random/boot_id", boot_id});
	for (size_t i = 0; i < ARRAY_SIZE(hidden_paths); i++)
		mount_plan_add(plan, (struct mount_step){MOUNT_HIDE, hidden_paths[i]});
}

/* What os.cpu_count() and its like read, where nproc asks for the affinity. */
static char *list_online_cpus(const struct box *box)
{
	auto_buffer list = {0};

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &box->cpus))
			buffer_printf(&list, "%s%d", list.size ? "," : "", cpu);
	buffer_add_char(&list, '\n');
	return buffer_take(&list);
}

static void plan_sys(struct mount_plan *plan, const struct box *box)
{
	const char *memory = box->cgroup.folders[CONTROLLER_MEMORY], *unified = cgroup_unified_folder(&box->cgroup);
	auto_free char *online = list_online_cpus(box);

	mount_plan_add(plan, (struct mount_step){MOUNT_FILESYSTEM, "sys", "tmpfs", INERT, "mode=555,size=4k"});
	for (size_t i = 0; i < ARRAY_SIZE(shown_sys_paths); i++)
		mount_plan_add(plan, (struct mount_step){MOUNT_BIND, shown_sys_paths[i] + 1, shown_sys_paths[i],
		                                         .optional = true});
	mount_plan_add(plan, (struct mount_step){MOUNT_TEXT, ONLINE_CPUS, online, .optional = true});
	if (unified) {
		mount_plan_add(plan, (struct mount_step){MOUNT_BIND, "sys/fs/cgroup", unified});
	} else if (memory) {
		auto_free char *workload = xasprintf("%s/workload", memory);

		mount_plan_add(plan, (struct mount_step){MOUNT_BIND, "sys/fs/cgroup/memory", workload});
	}
	mount_plan_add(plan, (struct mount_step){MOUNT_SEAL, "sys"});
}

int rootfs_build(const struct box *box, const struct host *host, const char *device, struct error *err)
{
	CLEANUP(mount_plan_free) struct mount_plan plan = {0};

	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return error_errno(err, "part from the host's mounts");
	if ((box->has_image && disk_mount(device, err) < 0) || plan_layers(&plan, box, &host->ids, err) < 0)
		return -1;
	plan_dev(&plan, box, &host->ids);
	plan_proc(&plan);
	plan_sys(&plan, box);
	return mount_plan_build(&plan, TREE_MOUNT_POINT, &host->ids, err);
}

int rootfs_enter(const struct box *box, const struct host *host, const char *device, struct error *err)
{
	return rootfs_build(box, host, device, err) < 0 ? -1 : mounts_enter(TREE_MOUNT_POINT, err);
}

int rootfs_follow_limits(const struct box *box, struct error *err)
{
	auto_free char *size = shared_memory_size(box), *online = list_online_cpus(box);
	auto_close int root = box_open_tree(box, err);
	if (root < 0)
		return -1;

	auto_close int shared = kernel_open_unlinked(root, SHARED_MEMORY);
	if (shared < 0 || kernel_change_mount(shared, "size", size) < 0)
		return error_errno(err, "resize /%s", SHARED_MEMORY);
	return mounts_change_text(root, ONLINE_CPUS, online, err);
}

int rootfs_clear_scratch(const struct box *box, struct error *err)
{
	size_t count;
	const struct rootfs_part *parts = rootfs_parts(box, &count);

	for (size_t i = 0; i < count; i++)
		if (tree_remove(box_disk_path(box, parts[i].scratch).text, err) < 0)
			return -1;
	return 0;
}
