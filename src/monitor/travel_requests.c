#include "monitor/travel_requests.h"

#include <sys/stat.h>

#include "base/libarchive.h"
#include "monitor/disk.h"
#include "monitor/layer_store.h"
#include "monitor/pack.h"
#include "monitor/rootfs.h"
#include "monitor/unpack.h"
#include "monitor/worker.h"

struct packing {
	int archive;
	struct packed_tree trees[ROOTFS_PARTS_MAX];
	size_t count;
};

static int pack_task(void *state, struct message *answer, struct error *err)
{
	const struct packing *packing = state;

	return pack_trees(packing->trees, packing->count, packing->archive, err);
}

static int unpack_task(void *archive, struct message *answer, struct error *err)
{
	return unpack_archive(*(int *)archive, UNPACK_EXACTLY, UINT64_MAX, err);
}

/* The archive ends each of these requests. */
static int take_archive(struct request *request, struct worker *worker, struct error *err)
{
	int archive = worker_give(worker, message_get_fd(request->message));

	if (message_check(request->message, err) < 0 || libarchive_load(err) < 0)
		return -1;
	return worker_prepare(err) < 0 ? -1 : archive;
}

int answer_export_layer(struct request *request, struct error *err)
{
	const char *id = message_get_text(request->message);
	auto_worker worker = {&request->fleet->host, request->client};
	struct packing packing = {take_archive(request, &worker, err), .count = 1};

	if (packing.archive < 0 || layer_check_id(id, err) < 0)
		return -1;

	auto_free char *path = layer_path(id, NULL);
	int root = packing.trees[0].folder = worker_show_folder(&worker, path, err);
	return root < 0 ? -1 : worker_run(&worker, root, pack_task, &packing, &request->answer, err);
}

int answer_import_layer(struct request *request, struct error *err)
{
	const char *id = message_get_text(request->message);
	auto_worker worker = {&request->fleet->host, request->client};
	int archive = take_archive(request, &worker, err);
	auto_draft draft = {0};

	if (archive < 0 || draft_begin(&draft, id, &request->fleet->host.ids, err) < 0)
		return -1;

	int root = worker_give_folder(&worker, draft.tree, err);
	if (root < 0 || worker_run(&worker, root, unpack_task, &archive, &request->answer, err) < 0)
		return -1;
	return draft_publish(&draft, err);
}

/* The archive has a folder for each part, named as on the sandbox's disk. */
int answer_export_files(struct request *request, struct error *err)
{
	const struct box *box = request->box;
	auto_worker worker = {&request->fleet->host, request->client};
	struct packing packing = {take_archive(request, &worker, err)};
	const struct rootfs_part *parts = rootfs_parts(box, &packing.count);

	if (packing.archive < 0 || disk_reach(box, err) < 0)
		return -1;
	for (size_t i = 0; i < packing.count; i++) {
		int folder = worker_show_folder(&worker, box_disk_path(box, parts[i].changes).text, err);

		if (folder < 0)
			return -1;
		packing.trees[i] = (struct packed_tree){folder, parts[i].changes, parts[i].covered};
	}
	return worker_run_holding(&worker, box, false, packing.trees[0].folder, pack_task, &packing, err);
}

/* The worker may pass through the disk's root, but can write only in the parts' folders. */
int answer_import_files(struct request *request, struct error *err)
{
	const struct box *box = request->box;
	auto_worker worker = {&request->fleet->host, request->client};
	int archive = take_archive(request, &worker, err);

	if (archive < 0 || disk_reach(box, err) < 0 || rootfs_prepare_disk(box, &request->fleet->host.ids, err) < 0)
		return -1;
	if (chmod(box_disk_path(box, "").text, 0711) < 0)
		return error_errno(err, "open the sandbox's disk to a worker");

	int root = worker_give_folder(&worker, box_disk_path(box, "").text, err);
	return root < 0 ? -1 : worker_run(&worker, root, unpack_task, &archive, &request->answer, err);
}
