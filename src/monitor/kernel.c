#include "monitor/kernel.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/text.h"

pid_t kernel_clone(uint64_t flags, int cgroup, int *pidfd) /* NOLINT(readability-non-const-parameter) */
{
	struct clone_args args = {.flags = flags | CLONE_PIDFD, .pidfd = (uintptr_t)pidfd, .exit_signal = SIGCHLD};

	if (cgroup >= 0) {
		args.flags |= CLONE_INTO_CGROUP;
		args.cgroup = cgroup;
	}
	return (pid_t)syscall(SYS_clone3, &args, sizeof(args));
}

int kernel_pidfd_open(pid_t pid)
{
	return (int)syscall(SYS_pidfd_open, pid, 0);
}

int kernel_copy_fd(int pidfd, int fd)
{
	return (int)syscall(SYS_pidfd_getfd, pidfd, fd, 0);
}

int kernel_signal(int process, int signal_number)
{
	return (int)syscall(SYS_pidfd_send_signal, process, signal_number, NULL, 0);
}

bool kernel_process_ended(int pidfd)
{
	return poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, 0) > 0;
}

int kernel_open_beneath(int dir, const char *path)
{
	struct open_how how = {
		.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
		.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV,
	};

	return (int)syscall(SYS_openat2, dir, path, &how, sizeof(how));
}

int kernel_open_unlinked(int dir, const char *path)
{
	struct open_how how = {.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};

	return (int)syscall(SYS_openat2, dir, path, &how, sizeof(how));
}

int kernel_open_new_proc(void)
{
	auto_close int context = (int)syscall(SYS_fsopen, "proc", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC,
	                    MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
}

static int open_detached(const char *path, uint64_t flags)
{
	auto_close int tree = (int)syscall(SYS_open_tree, AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	struct mount_attr attributes = {.attr_set = flags};

	if (tree < 0 || syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH, &attributes, sizeof(attributes)) < 0)
		return -1;
	return openat(tree, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int kernel_open_detached(const char *path)
{
	return open_detached(path, MOUNT_ATTR_NODEV);
}

int kernel_open_sealed(const char *path)
{
	return open_detached(path, MOUNT_ATTR_NODEV | MOUNT_ATTR_RDONLY);
}

int kernel_seal_mounts(const char *path)
{
	struct mount_attr attributes = {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID};

	return (int)syscall(SYS_mount_setattr, AT_FDCWD, path, AT_RECURSIVE, &attributes, sizeof(attributes));
}

int kernel_change_mount(int root, const char *option, const char *value)
{
	auto_close int context = (int)syscall(SYS_fspick, root, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, option, value, 0) < 0)
		return -1;
	return (int)syscall(SYS_fsconfig, context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0);
}

static int set_tree_attributes(int tree, bool recursive, struct mount_attr attributes)
{
	return (int)syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0), &attributes,
	                    sizeof(attributes));
}

int kernel_clone_tree(int folder, bool read_only)
{
	const unsigned int flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE;
	auto_close int tree = (int)syscall(SYS_open_tree, folder, "", flags);
	const struct mount_attr attributes = {
		.attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (read_only ? MOUNT_ATTR_RDONLY : 0),
		.propagation = MS_PRIVATE,
	};

	return tree < 0 || set_tree_attributes(tree, true, attributes) < 0 ? -1 : take_fd(&tree);
}

int kernel_map_tree(int tree, int user_namespace, bool recursive)
{
	return set_tree_attributes(tree, recursive,
	                           (struct mount_attr){.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = user_namespace});
}

int kernel_attach_tree(int tree, int folder)
{
	return (int)syscall(SYS_move_mount, tree, "", folder, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int kernel_file_set(const char *folder, const char *name, const char *value, struct error *err)
{
	auto_free char *path = xasprintf("%s/%s", folder, name);
	auto_close int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, value, strlen(value)) < 0)
		return error_errno(err, "write %s", path);
	return 0;
}

char *kernel_file_get(const char *folder, const char *name, char *text, size_t size)
{
	auto_free char *path = xasprintf("%s/%s", folder, name);
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? 0 : read(fd, text, size - 1);

	text[MAX(got, 0)] = '\0';
	return text;
}

uint64_t kernel_counter(const char *text, const char *label)
{
	for (const char *line = text; *line; line += strspn(line, "\n")) {
		const char *value = text_after(line, label);

		if (value && *value == ' ')
			return strtoull(value, NULL, 10);
		line = strchrnul(line, '\n');
	}
	return 0;
}
