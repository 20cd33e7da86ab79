#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/embedded.h"
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "monitor/layers.h"
#include "monitor/tree.h"
#include "wire/host_stamp.h"
#include "wire/settings_files.h"

#define PREFIX "host-"
#define UNFINISHED LAYERS_FOLDER "/" PREFIX "unfinished"
#define BORROWED_FILE_MAX (64 * MIB)
#define BORROWED_DEPTH_MAX 8
#define READABLE_FOLDER (S_IROTH | S_IXOTH)

extern const struct embedded_file monitor_files[];

/* The mode's type says what `content` is: nothing, a link's target, or a file's text (NULL: the embedded file). */
static const struct entry {
	const char *path;
	mode_t mode;
	uid_t owner;
	const char *content;
} entries[] = {
	{"dev", S_IFDIR | 0755},
	{"proc", S_IFDIR | 0755},
	{"sys", S_IFDIR | 0755},
	{"usr", S_IFDIR | 0755},
	{"mnt", S_IFDIR | 0755},
	{"opt", S_IFDIR | 0755},
	{"srv", S_IFDIR | 0755},
	{"root", S_IFDIR | 0700},
	{"home", S_IFDIR | 0755},
	{"home/user", S_IFDIR | 0755, IDS_USER},
	{"tmp", S_IFDIR | 01777},
	{"run", S_IFDIR | 0755},
	{"run/lock", S_IFDIR | 01777},
	{"var", S_IFDIR | 0755},
	{"var/cache", S_IFDIR | 0755},
	{"var/lib", S_IFDIR | 0755},
	{"var/log", S_IFDIR | 0755},
	{"var/tmp", S_IFDIR | 01777},
	{"var/run", S_IFLNK, 0, "/run"},
	{"var/lock", S_IFLNK, 0, "/run/lock"},
	{"etc", S_IFDIR | 0755},
	{"etc/pam.d", S_IFDIR | 0755},
	{"etc/pam.d/other", S_IFREG | 0644},
	{"etc/profile.d", S_IFDIR | 0755},
	{"etc/group", S_IFREG | 0644},
	{"etc/hostname", S_IFREG | 0644, 0, SANDBOX_HOST_NAME "\n"},
	{"etc/hosts", S_IFREG | 0644},
	{"etc/nsswitch.conf", S_IFREG | 0644},
	{"etc/passwd", S_IFREG | 0644},
	{"etc/profile", S_IFREG | 0644},
	{"etc/localtime", S_IFLNK, 0, "/usr/share/zoneinfo/Etc/UTC"},
	{"etc/mtab", S_IFLNK, 0, "/proc/self/mounts"},
};

/* These lie over the host's own, which gives them to the user to install in. */
static const char *const prefix_folders[] = {
	"/usr/local",         "/usr/local/bin",   "/usr/local/sbin",      "/usr/local/etc",
	"/usr/local/include", "/usr/local/src",   "/usr/local/lib",       "/usr/local/lib/node_modules",
	"/usr/local/libexec", "/usr/local/share", "/usr/local/share/man",
};

static struct strings settings_files;
/* A layer is not synced, so one from before a power cut may be torn: each monitor trusts only its own. */
static uint64_t stamp_seed;

struct layer {
	int root;
	const struct ids *ids;
};

static int settle(const struct layer *layer, const char *path, mode_t mode, uid_t owner, struct error *err)
{
	if (fchownat(layer->root, path, layer->ids->uid + owner, layer->ids->gid + owner, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (!S_ISLNK(mode) && fchmodat(layer->root, path, mode & ALLPERMS, 0) < 0))
		return error_errno(err, "give %s to the sandboxes' ids", path);
	return 0;
}

static int add_folder(const struct layer *layer, const char *path, mode_t mode, uid_t owner, struct error *err)
{
	if (mkdirat(layer->root, path, 0700) < 0)
		return errno == EEXIST ? 0 : error_errno(err, "make folder %s", path);
	return settle(layer, path, mode, owner, err);
}

static int add_link(const struct layer *layer, const char *path, const char *target, struct error *err)
{
	if (symlinkat(target, layer->root, path) < 0)
		return errno == EEXIST ? 0 : error_errno(err, "make link %s", path);
	return settle(layer, path, S_IFLNK, 0, err);
}

static int add_entry(const struct layer *layer, const struct entry *entry, struct error *err)
{
	if (S_ISDIR(entry->mode))
		return add_folder(layer, entry->path, entry->mode, entry->owner, err);
	if (S_ISLNK(entry->mode))
		return add_link(layer, entry->path, entry->content, err);

	const char *text = entry->content ? entry->content : embedded_find(monitor_files, basename(entry->path))->data;
	if (file_write(layer->root, entry->path, text, strlen(text), 0600, err) < 0)
		return -1;
	return settle(layer, entry->path, entry->mode, entry->owner, err);
}

static int add_settings_file(const struct layer *layer, const char *path, const char *text, struct error *err)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		auto_free char *parent = xstrndup(path, slash - path);

		if (add_folder(layer, parent, 0755, 0, err) < 0)
			return -1;
	}
	return add_entry(layer, &(struct entry){path, S_IFREG | 0644, 0, text}, err);
}

/* They come before what is borrowed, which gives way to them. */
static int add_settings_files(const struct layer *layer, struct error *err)
{
	for (size_t i = 0; i < SETTINGS_FILE_COUNT; i++) {
		const char *text = variables_get(&settings_files, settings_paths[i]);

		if (text && add_settings_file(layer, settings_paths[i] + 1, text, err) < 0)
			return -1;
	}
	return 0;
}

static int add_copy(const struct layer *layer, const char *path, int source, const struct stat *status,
                    struct error *err)
{
	auto_close int target = openat(layer->root, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	ssize_t put = target < 0 ? -1 : 1;

	if (target < 0 && errno == EEXIST)
		return 0;
	for (off_t at = 0; put > 0 && at < status->st_size;)
		put = sendfile(target, source, &at, status->st_size - at);
	if (put < 0)
		return error_errno(err, "write %s", path);
	return settle(layer, path, status->st_mode & 0755, 0, err);
}

static bool anyone_may_list(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
	       (status.st_mode & READABLE_FOLDER) == READABLE_FOLDER;
}

/* Copies what any user may read of the host's `path`. What the host lacks or withholds is passed over. */
/* NOLINTNEXTLINE(misc-no-recursion): BORROWED_DEPTH_MAX bounds it */
static int borrow(const struct layer *layer, const char *path, int depth, struct error *err)
{
	char target[PATH_MAX] = "";
	auto_strings names = {0};
	struct stat status;

	if (readlink(path, target, sizeof(target) - 1) > 0)
		return add_link(layer, path + 1, target, err);

	auto_close int source = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (source < 0 || fstat(source, &status) < 0 || !(status.st_mode & S_IROTH))
		return 0;
	if (S_ISREG(status.st_mode) && (size_t)status.st_size <= BORROWED_FILE_MAX)
		return add_copy(layer, path + 1, source, &status, err);
	if (!anyone_may_list(path) || depth == BORROWED_DEPTH_MAX)
		return 0;
	if (add_folder(layer, path + 1, 0755, 0, err) < 0 || folder_list(source, ".", &names, err) < 0)
		return -1;
	for (size_t i = 0; i < names.count; i++) {
		auto_free char *child = xasprintf("%s/%s", path, names.items[i]);

		if (borrow(layer, child, depth + 1, err) < 0)
			return -1;
	}
	return 0;
}

static int borrow_with_parents(const struct layer *layer, const char *path, struct error *err)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		auto_free char *parent = xstrndup(path, slash - path);

		if (!anyone_may_list(parent))
			return 0;
		if (add_folder(layer, parent + 1, 0755, 0, err) < 0)
			return -1;
	}
	return borrow(layer, path, 0, err);
}

static void add_matches(struct strings *paths, const char *pattern)
{
	glob_t found = {0};

	if (glob(pattern, 0, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			strings_add(paths, found.gl_pathv[i]);
	globfree(&found);
}

static int add_borrowed(const struct layer *layer, struct error *err)
{
	auto_strings patterns = {0};
	auto_strings paths = {0};

	strings_split(&patterns, embedded_find(monitor_files, "borrowed.txt")->data, "\n");
	for (size_t i = 0; i < patterns.count; i++)
		if (patterns.items[i][0] == '/')
			add_matches(&paths, patterns.items[i]);
	for (size_t i = 0; i < paths.count; i++)
		if (borrow_with_parents(layer, paths.items[i], err) < 0)
			return -1;
	return 0;
}

static int add_links_to_usr(const struct layer *layer, struct error *err)
{
	static const char *const folders[] = {"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32", "/usr/lib64"};

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (access(folders[i], F_OK) == 0 && add_link(layer, basename(folders[i]), folders[i] + 1, err) < 0)
			return -1;
	return 0;
}

/* Where the host's folder is closed to others, the layer's is made opaque, or it would open the host's up. */
static int add_prefix_folder(const struct layer *layer, const char *path, uid_t owner, struct error *err)
{
	if (add_folder(layer, path + 1, 0755, owner, err) < 0)
		return -1;
	if (anyone_may_list(path) || access(path, F_OK) < 0)
		return 0;

	auto_close int folder = folder_open(layer->root, path + 1, err);
	if (folder < 0 || fsetxattr(folder, "user.overlay.opaque", "y", 1, 0) < 0)
		return error_errno(err, "hide the host's %s", path);
	return 0;
}

/*
 * Packages that the host keeps here cannot be replaced from a sandbox. If there are any, the folder stays root's,
 * and pip turns to the user's home, which comes first on Python's path.
 */
static int add_python_folders(const struct layer *layer, struct error *err)
{
	auto_strings versions = {0};

	add_matches(&versions, "/usr/lib/python3.*");
	for (size_t i = 0; i < versions.count; i++) {
		auto_free char *folder = xasprintf("/usr/local/lib/%s", basename(versions.items[i]));
		auto_free char *packages = xasprintf("%s/dist-packages", folder);
		auto_strings installed = {0};

		folder_list(AT_FDCWD, packages, &installed, err);
		if (add_prefix_folder(layer, folder, IDS_USER, err) < 0 ||
		    add_prefix_folder(layer, packages, installed.count ? 0 : IDS_USER, err) < 0)
			return -1;
	}
	return 0;
}

static int add_prefix(const struct layer *layer, int guest, struct error *err)
{
	struct stat status;

	for (size_t i = 0; i < ARRAY_SIZE(prefix_folders); i++)
		if (add_prefix_folder(layer, prefix_folders[i], IDS_USER, err) < 0)
			return -1;
	if (add_python_folders(layer, err) < 0)
		return -1;
	if (access("/usr/bin/python3", X_OK) == 0 && access("/usr/local/bin/python", F_OK) < 0 &&
	    add_link(layer, "usr/local/bin/python", "/usr/bin/python3", err) < 0)
		return -1;
	if (fstat(guest, &status) < 0)
		return error_errno(err, "read the guest");
	return add_copy(layer, "usr/local/bin/sudo", guest, &status, err);
}

static int build(const char *path, const struct ids *ids, int guest, struct error *err)
{
	if (tree_remove(UNFINISHED, err) < 0 || folder_make(AT_FDCWD, UNFINISHED, 0755, err) < 0)
		return -1;

	auto_close int root = folder_open(AT_FDCWD, UNFINISHED, err);
	const struct layer layer = {root, ids};
	if (root < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		if (add_entry(&layer, &entries[i], err) < 0)
			return -1;
	if (add_settings_files(&layer, err) < 0 || add_links_to_usr(&layer, err) < 0 || add_borrowed(&layer, err) < 0 ||
	    add_prefix(&layer, guest, err) < 0)
		return -1;
	return rename(UNFINISHED, path) < 0 ? error_errno(err, "make %s", path) : 0;
}

void host_layer_set_files(const struct strings *files)
{
	if (strings_equal(files, &settings_files))
		return;
	strings_free(&settings_files);
	strings_add_all(&settings_files, files);
	stamp_seed = 0;
}

char *host_layer_name(void)
{
	if (!stamp_seed)
		random_bytes(&stamp_seed, sizeof(stamp_seed));
	return xasprintf("%s%016" PRIx64, PREFIX, host_stamp(stamp_seed));
}

char *host_layer_get(const struct ids *ids, int guest, struct error *err)
{
	auto_free char *name = host_layer_name();
	auto_free char *path = xasprintf("%s/%s", LAYERS_FOLDER, name);

	if (access(path, F_OK) < 0 && build(path, ids, guest, err) < 0) {
		error_prefix(err, "prepare the host template");
		return NULL;
	}
	return take_ptr(name);
}

bool host_layer_is(const char *name)
{
	return text_after(name, PREFIX) != NULL;
}
