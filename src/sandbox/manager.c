/* Opening and closing the manager, and its table of sandboxes. */
#include "base/text.h"
#include "sandbox/depot.h"
#include "sandbox/keeper.h"
#include "sandbox/memory_saver.h"
#include "sandbox/pool.h"
#include "sandbox/private.h"
#include "sandbox/recorder.h"
#include "store/cluster.h"

#define DAY_S ((int64_t)24 * 60 * 60)
#define CHANGE_PATIENCE_MS (10 * SECOND_MS)

struct manager_config manager_default_config(void)
{
	int64_t host_memory_mb = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / (int64_t)MIB;

	return (struct manager_config){
		.database = "cubby.db",
		.node = "local",
		.memory_mb = {2048, host_memory_mb},
		.cpu_count = {2, sysconf(_SC_NPROCESSORS_CONF)},
		.disk_mb = {10240, 102400},
		.processes = {1024, 16384},
		.max_sandboxes = 4096,
		.min_free_memory_mb = 128,
		.pool_memory_mb = MIN(host_memory_mb / 16, 512),
		.max_timeout_s = 365 * DAY_S,
		.keep_paused_s = 30 * DAY_S,
		.pause_to_disk_s = 60,
	};
}

static int open_own_store(struct manager *manager, struct error *err)
{
	const struct manager_config *config = &manager->config;
	struct database *database = database_open_sqlite(config->database, err);

	manager->store = database ? store_open(database, config->node, err) : NULL;
	return manager->store ? 0 : error_wrap(err, "open the state folder's %s", config->database);
}

static int open_shared_store(struct manager *manager, struct error *err)
{
	const struct manager_config *config = &manager->config;

	manager->store = store_open_shared(config->database_url, config->node, err);
	manager->depot = manager->store ? depot_open(config->storage_url, manager->store, config->monitor, err) : NULL;
	return manager->depot ? 0 : -1;
}

static int open_store(struct manager *manager, struct error *err)
{
	const struct manager_config *config = &manager->config;

	if ((config->database_url ? open_shared_store(manager, err) : open_own_store(manager, err)) < 0)
		return -1;
	if (config->first_key)
		return store_set_first_key(manager->store, config->first_key, err);
	return 0;
}

static int start(struct manager *manager, struct error *err)
{
	if (open_store(manager, err) < 0 || secrets_open(manager, err) < 0)
		return -1;
	network_share_files(manager);
	manager->memory_saver = memory_saver_open(manager);
	manager->keeper = keeper_open(manager, err);
	if (!manager->keeper || manager_recover(manager, err) < 0 || keeper_start(manager->keeper, err) < 0 ||
	    memory_saver_start(manager->memory_saver, err) < 0 || pools_start(manager->pools, err) < 0)
		return -1;
	manager->recorder = recorder_start(manager, err);
	return manager->recorder ? 0 : -1;
}

struct manager *manager_open(const struct manager_config *config, struct error *err)
{
	struct manager *manager = xnew(struct manager);

	manager->config = *config;
	pthread_mutex_init(&manager->lock, NULL);
	pthread_mutex_init(&manager->arrivals, NULL);
	list_init(&manager->sandboxes);
	for (size_t i = 0; i < MANAGER_BUCKETS; i++)
		list_init(&manager->buckets[i]);
	manager->pools = pools_open(manager);
	if (start(manager, err) < 0) {
		manager_close(manager);
		return NULL;
	}
	return manager;
}

void manager_cut_traffic(struct manager *manager)
{
	manager->closing = true;
	pools_stop(manager->pools);
	lock_scope(&manager->lock);
	list_for_each (box, &manager->sandboxes, struct sandbox, in_manager)
		sandbox_cut_traffic(box);
}

void manager_close(struct manager *manager)
{
	manager->closing = true;
	pools_close(manager->pools);
	if (manager->keeper)
		keeper_stop(manager->keeper);
	if (manager->memory_saver)
		memory_saver_close(manager->memory_saver);
	if (manager->recorder)
		recorder_stop(manager->recorder);
	list_for_each (box, &manager->sandboxes, struct sandbox, in_manager) {
		run_release(box);
		manager_remove(manager, box);
	}
	if (manager->keeper)
		keeper_close(manager->keeper);
	secrets_close(manager);
	if (manager->depot)
		depot_close(manager->depot);
	if (manager->store)
		store_close(manager->store);
	pthread_mutex_destroy(&manager->lock);
	free(manager);
}

const struct manager_config *manager_config(const struct manager *manager)
{
	return &manager->config;
}

struct store *manager_store(const struct manager *manager)
{
	return manager->store;
}

int manager_check_key(struct manager *manager, const char *key, struct key_record *record, struct error *err)
{
	if (text_is_empty(key))
		return error_set(err, ERROR_UNAUTHENTICATED,
		                 "an API key is needed in X-API-Key; \"cubby env\" prints it");
	if (store_find_key(manager->store, key, record, err) == 0)
		return 0;
	if (err->kind != ERROR_NOT_FOUND)
		return error_wrap(err, "check the API key");
	return error_set(err, ERROR_UNAUTHENTICATED,
	                 "this server does not know that API key; \"cubby env\" prints its own");
}

static struct list *bucket_of(struct manager *manager, const char *id)
{
	return &manager->buckets[monitor_hash_id(id) % MANAGER_BUCKETS];
}

void manager_insert(struct manager *manager, struct sandbox *box)
{
	sandbox_ref(box);
	list_append(&manager->sandboxes, &box->in_manager);
	list_append(bucket_of(manager, sandbox_id(box)), &box->in_bucket);
}

void manager_rename(struct manager *manager, struct sandbox *box, const char *id)
{
	lock_scope(&manager->lock);
	text_copy(box->record.id, sizeof(box->record.id), id);
	list_remove(&box->in_bucket);
	list_append(bucket_of(manager, id), &box->in_bucket);
}

void manager_show(struct manager *manager, struct sandbox *box)
{
	lock_scope(&manager->lock);
	box->listed = true;
}

void manager_enter(struct manager *manager, struct sandbox *box, const struct sandbox_status *status)
{
	{
		lock_scope(&manager->lock);
		manager_insert(manager, box);
	}
	sandbox_publish(box, status);
	manager_show(manager, box);
}

bool manager_holds(struct manager *manager, const char *id)
{
	lock_scope(&manager->lock);
	list_for_each (box, bucket_of(manager, id), struct sandbox, in_bucket)
		if (text_equal(sandbox_id(box), id))
			return true;
	return false;
}

void manager_count_as(struct manager *manager, struct sandbox *box, bool live)
{
	manager->live_count = manager->live_count - box->live + live;
	box->live = live;
}

void manager_remove(struct manager *manager, struct sandbox *box)
{
	lock_scope(&manager->lock);
	manager_count_as(manager, box, false);
	list_remove(&box->in_manager);
	list_remove(&box->in_bucket);
	sandbox_unref(box);
}

void manager_set_live(struct manager *manager, struct sandbox *box, bool live)
{
	lock_scope(&manager->lock);
	manager_count_as(manager, box, live);
}

void manager_release_layer(struct manager *manager, const char *layer)
{
	pools_release_layer(manager->pools, layer);
}

size_t manager_live_count(struct manager *manager)
{
	lock_scope(&manager->lock);
	return manager->live_count;
}

static bool is_visible_to(const struct sandbox *box, const char *owner)
{
	return box->listed && (!owner || text_equal(box->record.owner, owner));
}

static struct sandbox *look_up(struct manager *manager, const char *id, const char *owner)
{
	struct list *bucket = bucket_of(manager, id);

	lock_scope(&manager->lock);
	list_for_each (box, bucket, struct sandbox, in_bucket)
		if (text_equal(sandbox_id(box), id) && is_visible_to(box, owner))
			return sandbox_ref(box);
	return NULL;
}

/* By the wall clock, since GCC's ThreadSanitizer does not know pthread_mutex_clocklock(). */
static bool lock_before(pthread_mutex_t *mutex, int64_t deadline)
{
	int64_t time = clock_unix_ms() + deadline_timeout(deadline);
	const struct timespec until = {time / SECOND_MS, time % SECOND_MS * 1000000};

	return pthread_mutex_timedlock(mutex, &until) == 0;
}

/* Whoever saw its streams end must not be told that it runs, so this waits for a kill or pause that has cut them. */
static bool still_exists(struct sandbox *box, int64_t deadline)
{
	if (sandbox_is_reachable(box) || sandbox_status(box).paused || !lock_before(&box->change, deadline))
		return true;

	bool gone = box->gone;
	pthread_mutex_unlock(&box->change);
	return !gone;
}

struct sandbox *manager_find(struct manager *manager, const char *id, const char *owner, struct error *err)
{
	auto_sandbox box = look_up(manager, id, owner);

	if (box && still_exists(box, deadline_in(CHANGE_PATIENCE_MS)))
		return take_ptr(box);
	sandbox_not_found(id, err);
	return NULL;
}

struct sandbox *manager_find_if(struct manager *manager, sandbox_predicate *matches, void *context)
{
	lock_scope(&manager->lock);
	list_for_each (box, &manager->sandboxes, struct sandbox, in_manager)
		if (box->listed && matches(&box->record, context))
			return sandbox_ref(box);
	return NULL;
}

struct sandboxes manager_list(struct manager *manager, const char *owner)
{
	struct sandboxes list = {0};
	size_t capacity = 0;

	lock_scope(&manager->lock);
	list_for_each (box, &manager->sandboxes, struct sandbox, in_manager) {
		if (!is_visible_to(box, owner))
			continue;
		if (list.count == capacity) {
			capacity = 2 * capacity + 16;
			list.items = xreallocarray(list.items, capacity, sizeof(struct sandbox *));
		}
		list.items[list.count++] = sandbox_ref(box);
	}
	return list;
}

void sandboxes_await_changes(struct sandboxes *list)
{
	int64_t deadline = deadline_in(CHANGE_PATIENCE_MS);
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++) {
		if (still_exists(list->items[i], deadline))
			list->items[kept++] = list->items[i];
		else
			sandbox_unref(list->items[i]);
	}
	list->count = kept;
}

void sandboxes_free(struct sandboxes *list)
{
	for (size_t i = 0; i < list->count; i++)
		sandbox_unref(list->items[i]);
	free(list->items);
	*list = (struct sandboxes){0};
}

int manager_kill_all(struct manager *manager, const char *owner, struct error *err)
{
	auto_sandboxes all = manager_list(manager, owner);
	struct error failure;
	int result = 0;

	for (size_t i = 0; i < all.count; i++) {
		if (sandbox_kill(all.items[i], &failure) < 0 && failure.kind != ERROR_NOT_FOUND) {
			*err = failure;
			result = -1;
		}
	}
	return result;
}
