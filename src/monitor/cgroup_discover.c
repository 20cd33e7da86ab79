/* Finds out which controllers the monitor may use below its own cgroup, and why not the others. */
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/text.h"
#include "monitor/cgroup.h"
#include "monitor/kernel.h"

/* In v2 a cgroup has either processes or controlled children, so those of the monitor's own move to this leaf. */
#define OWN_LEAF "/cubby-main"
#define LIST_SIZE_MAX MIB
#define MOVE_ATTEMPTS 5

static bool is_filesystem(const char *path, long type)
{
	struct statfs status;

	return statfs(path, &status) == 0 && status.f_type == type;
}

static bool lists(const char *text, const char *separators, const char *word)
{
	auto_strings words = {0};

	strings_split(&words, text, separators);
	return strings_contain(&words, word);
}

static bool has_file(const char *folder, const char *name)
{
	auto_free char *path = xasprintf("%s/%s", folder, name);

	return access(path, F_OK) == 0;
}

/* The monitor's path in a v1 controller's hierarchy, or in v2's for "". Lines are "ID:CONTROLLERS:PATH". */
static char *own_path(const char *controller)
{
	char text[8 * KIB], *rest = kernel_file_get("/proc/self", "cgroup", text, sizeof(text));

	for (char *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");

		const char *controllers = strsep(&line, ":");
		if (line && (*controller ? lists(controllers, ",", controller) : !*controllers))
			return xstrdup(line);
	}
	return xstrdup("/");
}

static int list_members(const char *folder, struct strings *pids, struct error *err)
{
	auto_free char *path = xasprintf("%s/cgroup.procs", folder);
	auto_buffer text = {0};

	if (file_read(AT_FDCWD, path, &text, LIST_SIZE_MAX, err) < 0)
		return -1;
	strings_split(pids, buffer_text(&text), "\n");
	return 0;
}

static char *own_folder(const char *mount, const char *controller, struct error *err)
{
	auto_free char *path = own_path(controller);
	auto_free char *joined = xasprintf("%s%s", mount, path), *pid = xasprintf("%d", getpid());
	auto_strings members = {0};
	char *folder = realpath(joined, NULL);

	/* A container may have its own cgroup mounted in place of the whole hierarchy. */
	if (!folder && list_members(mount, &members, err) == 0 && strings_contain(&members, pid))
		folder = realpath(mount, NULL);
	if (!folder)
		error_fill(err, ERROR_UNSUPPORTED, "Cubby's own cgroup %s is not under %s; check --cgroup-root", path,
		           mount);
	return folder;
}

static char *discover_v1(const char *root, enum controller controller, struct error *err)
{
	static const char *const proof[CONTROLLER_COUNT] = {[CONTROLLER_CPU] = "cpu.cfs_quota_us"};
	const char *name = controller_name(controller);
	auto_free char *mount = xasprintf("%s/%s", root, name);

	if (!is_filesystem(mount, CGROUP_SUPER_MAGIC) || (proof[controller] && !has_file(mount, proof[controller]))) {
		error_fill(
			err, ERROR_UNSUPPORTED,
			"%s is not a cgroup file system, and has no %s controller mounted in it; mount cgroup2 there, "
			"or give the right folder with --cgroup-root",
			root, name);
		return NULL;
	}

	auto_free char *folder = own_folder(mount, name, err);
	/* Even in a folder of the user's own, v1 would not let a command of another id join its workload. */
	if (folder && (geteuid() != 0 || faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) < 0)) {
		error_fill(err, ERROR_DENIED,
		           "this host has cgroup v1, where only root may make cgroups; run Cubby as root, or boot with "
		           "systemd.unified_cgroup_hierarchy=1");
		return NULL;
	}
	return take_ptr(folder);
}

static int move_members_to_leaf(const char *folder, struct error *err)
{
	auto_free char *leaf = xasprintf("%s%s", folder, OWN_LEAF);
	auto_strings members = {0};

	if (mkdir(leaf, 0755) < 0 && errno != EEXIST)
		return error_errno(err, "make cgroup %s", leaf);
	if (list_members(folder, &members, err) < 0)
		return -1;
	for (size_t i = 0; i < members.count; i++)
		if (kernel_file_set(leaf, "cgroup.procs", members.items[i], err) < 0 && err->errnum != ESRCH)
			return -1;
	return 0;
}

static int enable_v2(const char *folder, const char *name, struct error *err)
{
	auto_free char *request = xasprintf("+%s", name);
	char available[256];

	if (!lists(kernel_file_get(folder, "cgroup.controllers", available, sizeof(available)), " \n", name))
		return error_set(err, ERROR_UNSUPPORTED,
		                 "the %s controller is not delegated to Cubby's cgroup; run \"sudo systemctl edit "
		                 "user@.service\", add \"Delegate=cpu memory pids\" under [Service], and log in again",
		                 name);
	/* Only the root of the hierarchy, which has no type, may keep its processes. More may arrive meanwhile. */
	for (int attempt = 1;; attempt++) {
		if (has_file(folder, "cgroup.type") && move_members_to_leaf(folder, err) < 0)
			return -1;
		if (kernel_file_set(folder, "cgroup.subtree_control", request, err) == 0)
			return 0;
		if (err->errnum != EBUSY || attempt == MOVE_ATTEMPTS)
			return -1;
	}
}

static char *own_v2_folder(const char *root, struct error *err)
{
	auto_free char *folder = own_folder(root, "", err);

	if (!folder)
		return NULL;
	if (text_ends_with(folder, OWN_LEAF))
		*strrchr(folder, '/') = '\0';
	if (faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) == 0)
		return take_ptr(folder);
	error_fill(
		err, ERROR_DENIED,
		"Cubby may not write to its cgroup %s, and systemd gave it no other; start it from a real login (not "
		"su or sudo -u) with dbus-user-session installed, or from a service with Delegate=yes",
		folder);
	return NULL;
}

static void discover_v2(struct cgroup *own, const char *root, struct error lacks[CONTROLLER_COUNT])
{
	struct error err = {0};
	auto_free char *folder = own_v2_folder(root, &err);

	for (int i = 0; i < CONTROLLER_COUNT; i++) {
		if (!folder)
			lacks[i] = err;
		else if (i > CONTROLLER_CPU || enable_v2(folder, controller_name(i), &lacks[i]) == 0)
			own->folders[i] = xstrdup(folder);
	}
}

void cgroup_discover(struct cgroup *own, const char *root, struct error lacks[CONTROLLER_COUNT])
{
	*own = (struct cgroup){.version = is_filesystem(root, CGROUP2_SUPER_MAGIC) ? 2 : 1};
	if (own->version == 2)
		discover_v2(own, root, lacks);
	for (int i = 0; own->version == 1 && i < CONTROLLER_COUNT; i++)
		own->folders[i] = discover_v1(root, i, &lacks[i]);
}
