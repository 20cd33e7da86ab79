#include "monitor/mounts.h"

#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/io.h"
#include "base/text.h"
#include "monitor/kernel.h"

/* The files of MOUNT_TEXT steps live here, so the plan mounts a tmpfs on "dev" before any. */
#define TEXT_FOLDER "dev/.cubby"

struct builder {
	const char *root;
	const struct ids *ids;
	struct strings folders; /* the paths that were found to be folders, with nothing mounted over them since */
};

static void builder_free(struct builder *builder)
{
	strings_free(&builder->folders);
}

void mount_plan_add(struct mount_plan *plan, struct mount_step step)
{
	step.target = xstrdup(step.target);
	step.source = xstrdup_or_null(step.source);
	step.options = xstrdup_or_null(step.options);
	plan->steps = xreallocarray(plan->steps, plan->count + 1, sizeof(step));
	plan->steps[plan->count++] = step;
}

void mount_plan_free(struct mount_plan *plan)
{
	for (size_t i = 0; i < plan->count; i++) {
		free((char *)plan->steps[i].target);
		free((char *)plan->steps[i].source);
		free((char *)plan->steps[i].options);
		overlay_freep(&plan->steps[i].overlay);
	}
	free(plan->steps);
	*plan = (struct mount_plan){0};
}

/* `type` is S_IFDIR or S_IFREG for what to make if the path is missing, or 0 to make nothing. */
static int ensure(const struct builder *builder, const char *path, mode_t type, struct stat *status)
{
	if (lstat(path, status) == 0) {
		errno = ELOOP;
		return S_ISLNK(status->st_mode) ? -1 : 0;
	}
	if (errno != ENOENT || !type || (type == S_IFDIR ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0)) < 0)
		return -1;
	status->st_mode = type;
	return lchown(path, builder->ids->uid, builder->ids->gid);
}

/* Checks or makes each part of the way. Nothing runs in the tree yet, so the path stays as it was checked. */
static char *reach(struct builder *builder, const char *target, mode_t type, struct stat *status)
{
	auto_buffer path = {0};
	auto_strings parts = {0};

	buffer_add_text(&path, builder->root);
	strings_split(&parts, target, "/");
	for (size_t i = 0; i < parts.count; i++) {
		buffer_printf(&path, "/%s", parts.items[i]);
		status->st_mode = S_IFDIR;
		if (strings_contain(&builder->folders, path.data))
			continue;
		errno = EINVAL;
		if (text_equal(parts.items[i], "..") ||
		    ensure(builder, path.data, type && i + 1 < parts.count ? S_IFDIR : type, status) < 0)
			return NULL;
		if (S_ISDIR(status->st_mode))
			strings_add(&builder->folders, path.data);
	}
	return buffer_take(&path);
}

/* A mount changes what lies below its target. */
static void forget_below(struct builder *builder, const char *target)
{
	auto_free char *below = xasprintf("%s/%s%s", builder->root, target, *target ? "/" : "");

	for (size_t i = 0; i < builder->folders.count; i++)
		if (text_after(builder->folders.items[i], below))
			builder->folders.items[i][0] = '\0';
}

static int bind_read_only(const char *source, const char *path)
{
	return mount(source, path, NULL, MS_BIND | MS_REC, NULL) < 0 ? -1 : kernel_seal_mounts(path);
}

static int mount_filesystem(struct builder *builder, const struct mount_step *step)
{
	struct stat status;
	auto_free char *path = reach(builder, step->target, S_IFDIR, &status);

	return path ? mount(step->source, path, step->source, step->flags, step->options) : -1;
}

static int mount_overlay(struct builder *builder, const struct mount_step *step)
{
	struct stat status;
	auto_free char *path = reach(builder, step->target, S_IFDIR, &status);

	return path ? overlay_mount(step->overlay, path) : -1;
}

static int mount_bind(struct builder *builder, const struct mount_step *step)
{
	struct stat status;

	if (stat(step->source, &status) < 0)
		return step->optional ? 0 : -1;

	auto_free char *path = reach(builder, step->target, S_ISDIR(status.st_mode) ? S_IFDIR : S_IFREG, &status);
	return path ? bind_read_only(step->source, path) : -1;
}

static int mount_hide(struct builder *builder, const struct mount_step *step)
{
	struct stat status = {0};
	auto_free char *path = reach(builder, step->target, 0, &status);

	if (!path)
		return errno == ENOENT ? 0 : -1;
	if (!S_ISDIR(status.st_mode))
		return bind_read_only("/dev/null", path);

	auto_free char *empty = reach(builder, TEXT_FOLDER "/empty", S_IFDIR, &status);
	return empty ? bind_read_only(empty, path) : -1;
}

static int mount_seal(struct builder *builder, const struct mount_step *step)
{
	struct stat status;
	auto_free char *path = reach(builder, step->target, 0, &status);

	if (!path)
		return -1;
	/* Only what is a mount of its own can be sealed. */
	return kernel_seal_mounts(path) == 0 ? 0 : bind_read_only(path, path);
}

static int mount_text(struct builder *builder, const struct mount_step *step)
{
	struct stat status;
	struct error ignored;
	auto_free char *path = reach(builder, step->target, 0, &status);
	if (!path)
		return step->optional ? 0 : -1;

	auto_free char *name = xasprintf("%s/%s", TEXT_FOLDER, basename(step->target));
	auto_free char *file = reach(builder, name, S_IFREG, &status);
	if (!file || file_write(AT_FDCWD, file, step->source, strlen(step->source), 0644, &ignored) < 0)
		return -1;
	return bind_read_only(file, path);
}

static int make_link(struct builder *builder, const struct mount_step *step)
{
	auto_free char *folder = xstrndup(step->target, basename(step->target) - step->target);
	struct stat status;
	auto_free char *parent = reach(builder, folder, S_IFDIR, &status);
	if (!parent)
		return -1;

	auto_free char *path = xasprintf("%s/%s", parent, basename(step->target));
	return symlink(step->source, path) < 0 ? -1 : lchown(path, builder->ids->uid, builder->ids->gid);
}

int mount_plan_build(const struct mount_plan *plan, const char *root, const struct ids *ids, struct error *err)
{
	static int (*const carry_out[])(struct builder *, const struct mount_step *) = {
		[MOUNT_FILESYSTEM] = mount_filesystem,
		[MOUNT_OVERLAY] = mount_overlay,
		[MOUNT_BIND] = mount_bind,
		[MOUNT_HIDE] = mount_hide,
		[MOUNT_SEAL] = mount_seal,
		[MOUNT_TEXT] = mount_text,
		[MOUNT_LINK] = make_link,
	};
	CLEANUP(builder_free) struct builder builder = {root, ids};

	for (const struct mount_step *step = plan->steps; step < plan->steps + plan->count; step++) {
		if (carry_out[step->kind](&builder, step) == 0) {
			forget_below(&builder, step->target);
			continue;
		}
		if (step->kind == MOUNT_OVERLAY && errno == EINVAL)
			return error_set(err, ERROR_UNAVAILABLE,
			                 "the kernel refuses an overlay on the state folder's file system; give "
			                 "--state-dir a folder on a local disk, such as one in /var/tmp");
		return error_errno(err, "mount /%s", step->target);
	}
	return 0;
}

int mounts_change_text(int root, const char *target, const char *text, struct error *err)
{
	auto_close int folder = kernel_open_unlinked(root, TEXT_FOLDER);
	if (folder < 0)
		return error_errno(err, "open /%s", TEXT_FOLDER);

	auto_close int file = file_open_regular(folder, basename(target), O_WRONLY | O_TRUNC | O_NOFOLLOW, 0, err);
	if (file < 0)
		return err->errnum == ENOENT ? 0 : -1;
	return io_write_all(file, text, strlen(text), deadline_in(0), err);
}

int mounts_enter(const char *root, struct error *err)
{
	/* With both arguments equal, the old root ends up on top of the new one, from where it is detached. */
	if (chdir(root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
		return error_errno(err, "enter the sandbox's root");
	return 0;
}
