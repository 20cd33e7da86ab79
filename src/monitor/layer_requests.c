#include "monitor/layer_requests.h"

#include <sys/mount.h>

#include "base/file.h"
#include "base/libarchive.h"
#include "base/path.h"
#include "base/text.h"
#include "monitor/applied.h"
#include "monitor/checkpoint.h"
#include "monitor/compare.h"
#include "monitor/copy.h"
#include "monitor/disk.h"
#include "monitor/layer_store.h"
#include "monitor/layers.h"
#include "monitor/lifecycle.h"
#include "monitor/overlay.h"
#include "monitor/rootfs.h"
#include "monitor/unpack.h"
#include "monitor/worker.h"

/* Each layer slows a start and a first look at a file. A commit on this many merges all above the lowest few. */
#define TALL_STACK 64
#define LAYERS_LEFT_UNMERGED 32

int answer_list_layers(struct request *request, struct error *err)
{
	auto_strings names = {0};

	if (folder_list(AT_FDCWD, LAYERS_FOLDER, &names, err) < 0)
		return -1;
	for (size_t i = 0; i < names.count; i++) {
		if (layer_check_id(names.items[i], err) < 0)
			continue;
		message_put_bool(&request->answer, true);
		message_put_text(&request->answer, names.items[i]);
		message_put_u64(&request->answer, layer_size(names.items[i]));
	}
	message_put_bool(&request->answer, false);
	return 0;
}

static int check_unused(const struct request *request, const char *id, struct error *err)
{
	if (message_check(request->message, err) < 0 || layer_check_id(id, err) < 0)
		return -1;
	list_for_each (box, &request->fleet->boxes, struct box, link)
		if (strings_contain(&box->spec.layers, id) && box_is_wanted(box))
			return error_set(err, ERROR_CONFLICT, "sandbox %s has layer %s", box->id, id);
	return 0;
}

int answer_remove_layer(struct request *request, struct error *err)
{
	const char *id = message_get_text(request->message);
	auto_free char *path = layer_path(id, NULL), *memory = checkpoint_of_layer(id);

	if (check_unused(request, id, err) < 0 || applied_discard(id, err) < 0)
		return -1;
	request->fleet->has_trash = true;
	return trash_put(memory, err) < 0 ? -1 : trash_put(path, err);
}

int answer_rename_layer(struct request *request, struct error *err)
{
	const char *from = message_get_text(request->message);
	const char *to = message_get_text(request->message);

	return check_unused(request, from, err) < 0 ? -1 : layer_rename(from, to, err);
}

struct unpacking {
	int archive;
	uint64_t max_bytes;
};

static int unpack_task(void *state, struct message *answer, struct error *err)
{
	const struct unpacking *unpacking = state;

	return unpack_archive(unpacking->archive, UNPACK_AS_IMAGE, unpacking->max_bytes, err);
}

/* The worker writes through an overlay, so it is the kernel that makes whiteouts and copies up what is linked to. */
static int give_draft_on(struct worker *worker, const struct draft *draft, const struct strings *lower,
                         const char *host_layer, struct error *err)
{
	if (lower->count == 0)
		return worker_give_folder(worker, draft->tree, err);

	CLEANUP(overlay_freep) struct overlay *overlay = xnew(struct overlay);
	auto_free char *target = path_join(draft->folder, "mounted");
	overlay->changes = xstrdup(draft->tree);
	overlay->scratch = path_join(draft->folder, "scratch");
	overlay->is_volatile = true;
	for (size_t i = lower->count; i > 0; i--)
		strings_add_owned(&overlay->lower, layer_path(lower->items[i - 1], host_layer));
	if (folder_make(AT_FDCWD, target, 0700, err) < 0 || folder_make(AT_FDCWD, overlay->scratch, 0700, err) < 0)
		return -1;
	if (overlay_mount(overlay, target) < 0)
		return error_errno(err, "mount the lower layers");

	int root = worker_give_folder(worker, target, err);
	umount2(target, MNT_DETACH);
	return root;
}

static int fill_from_archive(struct request *request, const struct draft *draft, const struct strings *lower,
                             struct unpacking *unpacking, struct error *err)
{
	auto_worker worker = {&request->fleet->host, request->client};

	worker_give(&worker, unpacking->archive);
	if (libarchive_load(err) < 0)
		return -1;

	int root = give_draft_on(&worker, draft, lower, request->host_layer, err);
	return root < 0 ? -1 : worker_run(&worker, root, unpack_task, unpacking, &request->answer, err);
}

int answer_unpack(struct request *request, struct error *err)
{
	const char *id = message_get_text(request->message);
	struct unpacking unpacking;
	auto_strings lower = {0};
	auto_draft draft = {0};

	message_get_strings(request->message, &lower);
	unpacking.archive = message_get_fd(request->message);
	unpacking.max_bytes = message_get_u64(request->message);
	if (message_check(request->message, err) < 0 || layer_check_stack(&lower, err) < 0 || worker_prepare(err) < 0 ||
	    draft_begin(&draft, id, &request->fleet->host.ids, err) < 0 ||
	    fill_from_archive(request, &draft, &lower, &unpacking, err) < 0)
		return -1;
	return draft_publish(&draft, err);
}

/* The folders of a sandbox and of a stack, as a worker is shown them. */
struct shown {
	const struct rootfs_part *parts;
	size_t part_count;
	int changes[ROOTFS_PARTS_MAX];
	int layers[MONITOR_LAYERS_MAX]; /* lowest first */
	size_t layer_count;
	const struct account *caller;
};

static int show_changes(struct worker *worker, const struct request *request, struct shown *shown, struct error *err)
{
	const struct box *box = request->box;

	shown->caller = worker_meet_caller(worker, request);
	shown->parts = rootfs_parts(box, &shown->part_count);
	if (disk_reach(box, err) < 0)
		return -1;
	for (size_t i = 0; i < shown->part_count; i++)
		if ((shown->changes[i] =
		             worker_show_folder(worker, box_disk_path(box, shown->parts[i].changes).text, err)) < 0)
			return -1;
	return 0;
}

static int show_layers(struct worker *worker, const struct request *request, const struct strings *stack, size_t first,
                       struct shown *shown, struct error *err)
{
	for (size_t i = first; i < stack->count; i++) {
		auto_free char *path = layer_path(stack->items[i], request->host_layer);

		if ((shown->layers[shown->layer_count++] = worker_show_folder(worker, path, err)) < 0)
			return -1;
	}
	return 0;
}

/* Adds the layers from `first` up to before `end`. */
static void add_layers(struct view *view, const struct shown *shown, size_t first, size_t end, const char *target,
                       bool are_shared)
{
	for (size_t i = end; i > first; i--)
		view_add_layer(view, shown->layers[i - 1], target, are_shared);
}

static int commit_task(void *state, struct message *answer, struct error *err)
{
	const struct shown *shown = state;

	for (size_t i = 0; i < shown->part_count; i++) {
		const struct rootfs_part *part = &shown->parts[i];
		auto_view view = {.caller = shown->caller};

		view_add_layer(&view, shown->changes[i], "", false);
		add_layers(&view, shown, 0, shown->layer_count, part->target, false);
		if (copy_view(&view, part->target, part->covered, err) < 0)
			return -1;
	}
	return 0;
}

static int fill_from_box(struct request *request, const struct draft *draft, size_t unmerged, bool thaw,
                         struct error *err)
{
	const struct box *box = request->box;
	auto_worker worker = {&request->fleet->host, request->client};
	struct shown shown = {0};
	int root = worker_give_folder(&worker, draft->tree, err);

	if (root < 0 || show_changes(&worker, request, &shown, err) < 0 ||
	    show_layers(&worker, request, &box->spec.layers, unmerged, &shown, err) < 0)
		return -1;
	return worker_run_holding(&worker, box, thaw, root, commit_task, &shown, err);
}

int answer_commit(struct request *request, struct error *err)
{
	const struct strings *layers = &request->box->spec.layers;
	size_t unmerged = layers->count < TALL_STACK ? layers->count : LAYERS_LEFT_UNMERGED;
	const char *id = message_get_text(request->message);
	bool thaw = message_get_bool(request->message);
	auto_strings stack = {0};
	auto_draft draft = {0};

	if (message_check(request->message, err) < 0 || worker_prepare(err) < 0 ||
	    draft_begin(&draft, id, &request->fleet->host.ids, err) < 0 ||
	    fill_from_box(request, &draft, unmerged, thaw, err) < 0 || draft_publish(&draft, err) < 0 ||
	    applied_pass_on(request, id, err) < 0)
		return -1;
	for (size_t i = 0; i < unmerged; i++)
		strings_add(&stack, layers->items[i]);
	strings_add(&stack, id);
	message_put_strings(&request->answer, &stack);
	return 0;
}

struct comparing {
	struct comparison comparison;
	struct shown own;
	struct shown base; /* only those of its layers that are not shared */
	size_t shared;     /* how many of the sandbox's lowest layers the base has too */
	int host_folders[ROOTFS_PARTS_MAX];
};

static void add_shared(struct view *view, const struct comparing *comparing, size_t part)
{
	add_layers(view, &comparing->own, 0, comparing->shared, comparing->own.parts[part].target, true);
	if (comparing->host_folders[part] >= 0)
		view_add_layer(view, comparing->host_folders[part], "", true);
}

static int compare_task(void *state, struct message *answer, struct error *err)
{
	const struct comparing *comparing = state;
	const struct shown *own = &comparing->own;
	struct comparer comparer = {&comparing->comparison, answer};

	for (size_t i = 0; i < own->part_count; i++) {
		const struct rootfs_part *part = &own->parts[i];
		auto_view before = {.caller = own->caller};
		auto_view after = {.caller = own->caller};

		add_layers(&before, &comparing->base, 0, comparing->base.layer_count, part->target, false);
		add_shared(&before, comparing, i);
		view_add_layer(&after, own->changes[i], "", false);
		add_layers(&after, own, comparing->shared, own->layer_count, part->target, false);
		add_shared(&after, comparing, i);
		if (compare_views(&comparer, &before, &after, part->target, part->covered, err) < 0)
			return -1;
	}
	message_put_text(answer, "");
	message_put_bool(answer, comparer.truncated);
	return 0;
}

static size_t count_shared(const struct strings *a, const struct strings *b)
{
	size_t count = 0;

	while (count < a->count && count < b->count && text_equal(a->items[count], b->items[count]))
		count++;
	return count;
}

int answer_compare(struct request *request, struct error *err)
{
	const struct strings *layers = &request->box->spec.layers;
	auto_worker worker = {&request->fleet->host, request->client};
	struct comparing comparing = {0};
	auto_strings base = {0};
	auto_strings expected = {0};

	message_get_strings(request->message, &base);
	comparing.comparison.path = message_get_text(request->message);
	comparing.comparison.with_texts = message_get_bool(request->message);
	message_get_strings(request->message, &expected);
	comparing.comparison.expected = expected;
	comparing.shared = base.count ? count_shared(layers, &base) : layers->count;
	if (message_check(request->message, err) < 0 || layer_check_stack(&base, err) < 0 || worker_prepare(err) < 0 ||
	    show_changes(&worker, request, &comparing.own, err) < 0 ||
	    show_layers(&worker, request, layers, 0, &comparing.own, err) < 0 ||
	    show_layers(&worker, request, &base, comparing.shared, &comparing.base, err) < 0)
		return -1;
	/* One that cannot be shown could not be mounted for the sandbox either. */
	for (size_t i = 0; i < comparing.own.part_count; i++) {
		const char *folder = rootfs_host_folder(&comparing.own.parts[i]);

		comparing.host_folders[i] = folder ? worker_show_folder(&worker, folder, err) : -1;
	}
	return worker_run(&worker, comparing.own.changes[0], compare_task, &comparing, &request->answer, err);
}
