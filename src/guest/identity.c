#include "guest/identity.h"

#include <libgen.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/io.h"
#include "base/text.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define APPENDED_FILE_MAX (4 * MIB)

static struct {
	pthread_mutex_t lock;
	char *user;
	char *workdir;
	bool cells_run_as_user;
	struct strings variables;
} current = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int append_once(int fd, const struct guest_file *file, struct error *err)
{
	auto_buffer old = {0};

	if (io_read_to_end(fd, &old, APPENDED_FILE_MAX, deadline_in(0), err) < 0)
		return -1;
	if (memmem(buffer_text(&old), old.size, file->data, file->size))
		return 0;
	if (old.size > 0 && old.data[old.size - 1] != '\n' && io_write_all(fd, "\n", 1, deadline_in(0), err) < 0)
		return -1;
	return io_write_all(fd, file->data, file->size, deadline_in(0), err);
}

static bool is_in_place(const struct guest_file *file)
{
	auto_buffer old = {0};

	return file_read_regular(AT_FDCWD, file->path, &old, file->size, &(struct error){0}) == 0 &&
	       old.size == file->size && memcmp(buffer_text(&old), file->data, old.size) == 0;
}

static int overwrite(int fd, const struct guest_file *file, struct error *err)
{
	if (io_write_all(fd, file->data, file->size, deadline_in(0), err) < 0)
		return -1;
	return ftruncate(fd, (off_t)file->size) < 0 ? error_errno(err, "truncate") : 0;
}

static int install_file(const struct guest_file *file, struct error *err)
{
	auto_free char *copy = xstrdup(file->path);
	bool append = file->flags & GUEST_FILE_APPEND, exists = access(file->path, F_OK) == 0;

	if (file->flags & (exists ? GUEST_FILE_IF_MISSING : GUEST_FILE_IF_PRESENT))
		return 0;
	if (exists && is_in_place(file))
		return 0;
	/* An image may have a link to what only a booted system would make, as for /etc/resolv.conf. */
	if (!exists)
		unlink(file->path);
	if (!exists && folder_make(AT_FDCWD, dirname(copy), 0755, err) < 0)
		return -1;

	/* Emptying it first spares the overlay a copy. But on a full disk it would stay empty, and nobody be told. */
	int emptying = append || file->flags & GUEST_FILE_OPTIONAL ? 0 : O_TRUNC;
	auto_close int fd = file_open_regular(AT_FDCWD, file->path, O_RDWR | O_CREAT | emptying, file->mode, err);
	if (fd < 0)
		return -1;
	return append ? append_once(fd, file, err) : overwrite(fd, file, err);
}

static int install_files(const struct guest_file *files, size_t count, struct error *err)
{
	for (size_t i = 0; i < count; i++)
		if (install_file(&files[i], err) < 0 && !(files[i].flags & GUEST_FILE_OPTIONAL))
			return error_wrap(err, "write %s in the sandbox", files[i].path);
	return 0;
}

static void remember(const struct guest_identity *identity, struct strings *changed)
{
	lock_scope(&current.lock);
	auto_strings earlier = current.variables;

	free(current.user);
	free(current.workdir);
	current.variables = (struct strings){0};
	current.user = xstrdup(identity->user);
	current.workdir = xstrdup(identity->workdir);
	current.cells_run_as_user = identity->cells_run_as_user;
	variables_set(&current.variables, "E2B_SANDBOX", "true");
	variables_set(&current.variables, "E2B_SANDBOX_ID", identity->id);
	variables_set(&current.variables, "E2B_TEMPLATE_ID", identity->template_id);
	variables_merge(&current.variables, &identity->variables);
	for (size_t i = 0; i < current.variables.count; i++)
		if (!strings_contain(&earlier, current.variables.items[i]))
			strings_add(changed, current.variables.items[i]);
}

int identity_replace(struct message *request, struct strings *changed, struct error *err)
{
	struct guest_identity identity;

	guest_identity_get(request, &identity);

	auto_strings variables = identity.variables;
	if (message_check(request, err) < 0 || install_files(identity.files, identity.file_count, err) < 0)
		return -1;
	remember(&identity, changed);
	return 0;
}

static void add_sandbox_variables(struct strings *variables)
{
	lock_scope(&current.lock);

	variables_merge(variables, &current.variables);
}

int serve_variables(int connection, struct message *request, struct error *err)
{
	auto_message answer = {.type = GUEST_VARIABLES};
	auto_strings variables = {0};

	add_sandbox_variables(&variables);
	message_put_strings(&answer, &variables);
	return operation_answer(connection, &answer, err);
}

static char *copy_setting(char *const *setting)
{
	lock_scope(&current.lock);

	return xstrdup(*setting ? *setting : "");
}

int identity_user(const char *who, struct user *user, struct error *err)
{
	auto_free char *chosen = text_is_empty(who) ? copy_setting(&current.user) : xstrdup(who);

	if (*chosen)
		return user_find(chosen, user, err);
	return user_find("user", user, err) == 0 ? 0 : user_find("root", user, err);
}

bool identity_runs_cells_as_user(void)
{
	lock_scope(&current.lock);

	return current.cells_run_as_user;
}

char *identity_resolve_path(const struct user *user, const char *path)
{
	auto_free char *chosen = text_is_empty(path) ? copy_setting(&current.workdir) : xstrdup(path);

	return user_resolve_path(user, chosen);
}

void identity_add_variables(const struct user *user, struct strings *variables)
{
	/* pip puts its programs in the home when it may not write the system's folder. */
	auto_free char *path = xasprintf("%s/.local/bin:" DEFAULT_PATH, user->home);

	variables_set(variables, "PATH", path);
	variables_set(variables, "LANG", "C.UTF-8");
	variables_set(variables, "HOME", user->home);
	variables_set(variables, "USER", user->name);
	variables_set(variables, "LOGNAME", user->name);
	variables_set(variables, "SHELL", user->shell);
	add_sandbox_variables(variables);
}
