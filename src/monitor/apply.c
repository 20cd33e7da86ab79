#include "monitor/apply.h"

#include <sys/xattr.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "monitor/applied.h"
#include "monitor/copy.h"
#include "monitor/disk.h"
#include "monitor/layer_store.h"
#include "monitor/rootfs.h"
#include "monitor/worker.h"
#include "monitor/write_back.h"
#include "wire/folder_copy.h"

/* What the worker is shown. The layers are the copy's own, last, and those that a fork has on top of it. */
struct staging {
	const char *path;
	const struct rootfs_part *part;
	int changes;
	int layers[MONITOR_LAYERS_MAX];
	size_t layer_count;
	const struct account *caller;
	const struct shares *shares;
};

/* Folders that were made only to mount something on are no change of the sandbox's. */
static void remove_mount_points(const struct staging *staging)
{
	for (size_t i = 0; i < staging->shares->count; i++) {
		auto_free char *path = xstrdup(staging->shares->items[i].path);

		while (!text_equal(path, staging->path) && path_is_within(path, staging->path) && rmdir(path) == 0)
			*strrchr(path, '/') = '\0';
	}
}

static int stage_task(void *state, struct message *answer, struct error *err)
{
	const struct staging *staging = state;
	const char *target = staging->part->target;
	auto_view view = {.caller = staging->caller};

	view_add_layer(&view, staging->changes, "", false);
	for (size_t i = 0; i < staging->layer_count; i++)
		view_add_layer(&view, staging->layers[i], target, i + 1 == staging->layer_count);
	if (view_descend(&view, staging->path + 1 + strlen(target), err) < 0)
		return -1;
	/* To apply that would empty the host's folder, which is hardly what is meant. */
	if (view.count == 0)
		return error_set(err, ERROR_CONFLICT, "the sandbox has no folder %s any more", staging->path);

	struct view unshared = {view.folders, view.count - view.shared, .caller = view.caller};
	if (copy_view(&unshared, staging->path + 1, NULL, err) < 0)
		return -1;
	remove_mount_points(staging);
	if (view.shared == 0 && setxattr(staging->path, OVERLAY_OPAQUE, "y", 1, 0) < 0)
		return error_errno(err, "mark the folder");
	return 0;
}

static const struct rootfs_part *find_part(const struct box *box, const char *path)
{
	size_t count;
	const struct rootfs_part *parts = rootfs_parts(box, &count);

	while (count > 1 && !path_is_within(path + 1, parts[count - 1].target))
		count--;
	return &parts[count - 1];
}

static int show_layers(struct worker *worker, const struct request *request, const char *lowest,
                       struct staging *staging, struct error *err)
{
	const struct strings *stack = &request->box->spec.layers;

	for (size_t i = stack->count; i > 0; i--) {
		auto_free char *path = layer_path(stack->items[i - 1], request->host_layer);

		if ((staging->layers[staging->layer_count++] = worker_show_folder(worker, path, err)) < 0)
			return -1;
		if (text_equal(stack->items[i - 1], lowest))
			return 0;
	}
	return error_set(err, ERROR_CONFLICT,
	                 "after so many forks, the sandbox no longer has the folder as it was copied");
}

static int stage(const struct request *request, const struct folder_copy *copy, const struct draft *draft, bool thaw,
                 struct error *err)
{
	const struct box *box = request->box;
	auto_worker worker = {&request->fleet->host, request->client};
	struct staging staging = {copy->path, find_part(box, copy->path),
	                          .caller = worker_meet_caller(&worker, request), &box->spec.shares};
	int root = worker_give_folder(&worker, draft->tree, err);

	if (root < 0 || disk_reach(box, err) < 0 || show_layers(&worker, request, copy->layer, &staging, err) < 0 ||
	    (staging.changes = worker_show_folder(&worker, box_disk_path(box, staging.part->changes).text, err)) < 0)
		return -1;
	return worker_run_holding(&worker, box, thaw, root, stage_task, &staging, err);
}

/* The copy's folder under these changes, which need not exist. */
static int view_copy(struct view *view, const char *changes, const struct folder_copy *copy, struct error *err)
{
	auto_free char *path = layer_path(copy->layer, NULL);
	auto_close int upper = folder_open(AT_FDCWD, changes, err);
	if (upper < 0 && err->kind != ERROR_NOT_FOUND)
		return -1;

	auto_close int layer = folder_open(AT_FDCWD, path, err);
	if (layer < 0)
		return -1;
	view_add_layer(view, upper, "", false);
	view_add_layer(view, layer, "", true);
	return view_descend(view, copy->path, err);
}

static int apply_staged(struct request *request, const struct folder_copy *copy, const struct host_folder *folder,
                        const struct draft *draft, struct error *err)
{
	auto_free char *applied = applied_find(request->box, copy->layer);
	auto_view before = {0};
	auto_view after = {0};
	const struct write_back work = {copy, folder, &before, &after, request->box->spec.limits.disk_mb * MIB};

	if (view_copy(&before, applied, copy, err) < 0 || view_copy(&after, draft->tree, copy, err) < 0 ||
	    write_back(&work, &request->answer, err) < 0)
		return -1;
	return applied_keep(request->box, copy->layer, draft, err);
}

int answer_apply(struct request *request, struct error *err)
{
	const struct host *host = &request->fleet->host;
	CLEANUP(host_folder_leave) struct host_folder folder = {.fd = -1};
	struct folder_copy copy;
	auto_draft draft = {0};

	folder_copy_get(request->message, &copy);

	bool thaw = message_get_bool(request->message);
	if (message_check(request->message, err) < 0 || layer_check_id(copy.layer, err) < 0 ||
	    share_check_path(copy.path, err) < 0 || host_folder_enter(&folder, copy.source, host, err) < 0 ||
	    worker_prepare(err) < 0 || draft_begin_unnamed(&draft, &host->ids, err) < 0 ||
	    stage(request, &copy, &draft, thaw, err) < 0)
		return -1;
	return apply_staged(request, &copy, &folder, &draft, err);
}
