/*
 * Two threads fill the pools. The builder starts bare spares and destroys old ones. The warmer starts kernels in them,
 * which may take seconds, where the latest sandboxes of the shape all began with a Python cell.
 *
 * One lock guards everything. A thread marks a spare as busy, and works on it without the lock; a pool is freed only
 * once it has no spare.
 */
#include "sandbox/pool.h"

#include <sys/socket.h>

#include "base/text.h"
#include "base/thread.h"
#include "sandbox/pool_size.h"
#include "sandbox/private.h"

#define POOLS_MAX 256
#define POOLS_PER_OWNER 16
/* A shape is in steady use after this many sandboxes, and as many first uses must agree. */
#define STEADY_COUNT 3
/* Of a spare, and of a pool that nobody asks. */
#define LIFE_MS (5 * MINUTE_MS)
#define RETRY_MS (10 * SECOND_MS)
#define KERNEL_RETRY_MS MINUTE_MS
/* Until a pool runs low, its refill waits this long after a claim, to leave the processors to the first command. */
#define COURTESY_MS 5
/* Until one was measured. */
#define KERNEL_BYTES ((int64_t)(12 * MIB))

struct pool {
	struct list link;
	struct sandbox_record shape;
	struct list spares; /* the oldest first */
	size_t count;
	struct pool_size size;
	size_t demand;
	int64_t expiry; /* 0 once it is retired */
	int64_t next_build;

	readiness first_uses[STEADY_COUNT];
	size_t first_use_count;
	readiness wanted;
	int64_t warm_bytes; /* what a spare takes once it is as wanted */
	int64_t next_warming;
};

struct pools {
	struct manager *manager;
	int64_t budget;
	pthread_t threads[2];
	size_t thread_count;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct list pools;
	size_t count;
	int64_t bytes;
	bool stopping;
	const struct pool *warming; /* with the connection that the warmer waits on */
	int warming_connection;
};

static bool is_retired(const struct pool *pool)
{
	return deadline_passed(pool->expiry);
}

static void retire(struct pools *pools, struct pool *pool)
{
	pool->expiry = 0;
	if (pools->warming == pool)
		shutdown(pools->warming_connection, SHUT_RDWR);
	pthread_cond_broadcast(&pools->changed);
}

static struct pool *find_pool(struct pools *pools, const struct sandbox_record *record)
{
	auto_record shape;

	shape_of(&shape, record);
	list_for_each (pool, &pools->pools, struct pool, link)
		if (!is_retired(pool) && shapes_equal(&pool->shape, &shape))
			return pool;
	return NULL;
}

static void set_bytes(struct pools *pools, struct spare *spare, int64_t bytes)
{
	pools->bytes += bytes - spare->bytes;
	spare->bytes = bytes;
}

static void take_out(struct pools *pools, struct pool *pool, struct spare *spare)
{
	set_bytes(pools, spare, 0);
	list_remove(&spare->link);
	pool->count--;
	pthread_cond_broadcast(&pools->changed);
}

/* The oldest of those that are as wanted, or else of all. */
static struct spare *choose_spare(const struct pool *pool, bool must_be_bare)
{
	struct spare *oldest = NULL;

	list_for_each (spare, &pool->spares, struct spare, link) {
		if (spare->is_busy || deadline_passed(spare->expiry) || (must_be_bare && spare->ready))
			continue;
		if (spare->ready == pool->wanted || !pool->wanted)
			return spare;
		oldest = oldest ? oldest : spare;
	}
	return oldest;
}

static struct spare *claim_from(struct pools *pools, struct pool *pool, bool must_be_bare)
{
	struct spare *spare;

	while ((spare = choose_spare(pool, must_be_bare)) && !spare_is_fresh(spare))
		spare->expiry = 0;
	pool_size_note_claim(&pool->size, !spare || (pool->wanted && spare->ready != pool->wanted),
	                     clock_monotonic_ms());
	pool->expiry = deadline_in(LIFE_MS);
	if (!spare) {
		pthread_cond_broadcast(&pools->changed);
		return NULL;
	}
	if (pool->count >= POOL_DEPTH_MIN)
		pool->next_build = MAX(pool->next_build, deadline_in(COURTESY_MS));
	take_out(pools, pool, spare);
	return spare;
}

/* A pool of bare spares that serves this shape too, if their limits are changed. One that has some comes first. */
static struct pool *find_lender(struct pools *pools, const struct sandbox_record *shape)
{
	struct pool *empty = NULL;

	list_for_each (pool, &pools->pools, struct pool, link) {
		if (!pool->size.depth || pool->wanted || is_retired(pool) || !shapes_are_akin(&pool->shape, shape))
			continue;
		if (choose_spare(pool, true))
			return pool;
		empty = empty ? empty : pool;
	}
	return empty;
}

struct spare *pools_claim(struct pools *pools, const struct sandbox_record *record, bool can_relimit)
{
	auto_record shape;

	shape_of(&shape, record);
	lock_scope(&pools->lock);
	struct pool *own = find_pool(pools, record);
	struct spare *spare = own && own->size.depth ? claim_from(pools, own, false) : NULL;
	struct pool *lender = !spare && can_relimit ? find_lender(pools, &shape) : NULL;

	return lender && lender != own ? claim_from(pools, lender, true) : spare;
}

/* An owner at its limit gives up the shape that it asked for longest ago, and first those that have no spares. */
static void make_room_for_pool(struct pools *pools, const char *owner)
{
	struct pool *least = NULL;
	size_t count = 0;

	list_for_each (pool, &pools->pools, struct pool, link) {
		if (is_retired(pool) || !text_equal(pool->shape.owner, owner))
			continue;
		count++;
		if (!least ||
		    (!pool->size.depth == !least->size.depth ? pool->expiry < least->expiry : !pool->size.depth))
			least = pool;
	}
	if (count >= POOLS_PER_OWNER)
		retire(pools, least);
}

static struct pool *add_pool(struct pools *pools, const struct sandbox_record *record)
{
	make_room_for_pool(pools, record->owner);
	if (pools->count == POOLS_MAX || pools->stopping)
		return NULL;

	struct pool *pool = xnew(struct pool);
	shape_of(&pool->shape, record);
	list_init(&pool->spares);
	list_append(&pools->pools, &pool->link);
	pools->count++;
	return pool;
}

/* Sandboxes that each have limits of their own make one pool steady, which then lends to the rest. */
static bool is_steady(struct pools *pools, const struct pool *pool, bool can_relimit)
{
	size_t demand = 0;

	if (!can_relimit || find_lender(pools, &pool->shape))
		return pool->demand >= STEADY_COUNT;
	list_for_each (other, &pools->pools, struct pool, link)
		if (!other->size.depth && !is_retired(other) && shapes_are_akin(&other->shape, &pool->shape))
			demand += other->demand;
	return demand >= STEADY_COUNT;
}

void pools_note_demand(struct pools *pools, const struct sandbox_record *record, bool can_relimit)
{
	lock_scope(&pools->lock);
	struct pool *pool = find_pool(pools, record);

	if (!pool && !(pool = add_pool(pools, record)))
		return;
	pool->expiry = deadline_in(LIFE_MS);
	pool->demand++;
	if (pool->size.depth)
		return;
	pool->size.depth = is_steady(pools, pool, can_relimit) ? POOL_DEPTH_MIN : 0;
	pthread_cond_broadcast(&pools->changed);
}

void pools_note_first_use(struct pools *pools, const struct sandbox_record *record, readiness use)
{
	lock_scope(&pools->lock);
	struct pool *pool = find_pool(pools, record);

	if (!pool)
		return;
	pool->first_uses[pool->first_use_count++ % STEADY_COUNT] = use;
	for (size_t i = 0; i < STEADY_COUNT; i++)
		use &= pool->first_uses[i];
	if (use == pool->wanted)
		return;
	pool->wanted = use;
	pool->warm_bytes = KERNEL_BYTES;
	pthread_cond_broadcast(&pools->changed);
}

static bool retire_those_with(struct pools *pools, const char *layer)
{
	bool any = false;

	list_for_each (pool, &pools->pools, struct pool, link) {
		if (!strings_contain(&pool->shape.settings.layers, layer))
			continue;
		if (pool->expiry)
			retire(pools, pool);
		any |= pool->count > 0;
	}
	return any;
}

void pools_release_layer(struct pools *pools, const char *layer)
{
	lock_scope(&pools->lock);
	while (retire_those_with(pools, layer))
		pthread_cond_wait(&pools->changed, &pools->lock);
}

static void begin_work(struct pools *pools, struct spare *spare)
{
	spare->is_busy = true;
	pthread_mutex_unlock(&pools->lock);
}

static void end_work(struct pools *pools, struct spare *spare)
{
	pthread_mutex_lock(&pools->lock);
	spare->is_busy = false;
	pthread_cond_broadcast(&pools->changed);
}

static void discard(struct pools *pools, struct pool *pool, struct spare *spare)
{
	if (spare->expiry)
		pool_size_note_unused(&pool->size, pool->count);
	begin_work(pools, spare);
	spare_destroy(spare);
	end_work(pools, spare);
	take_out(pools, pool, spare);
	spare_free(spare);
}

static void build(struct pools *pools, struct pool *pool)
{
	struct spare *spare = spare_new(pools->manager, &pool->shape);
	struct error err;

	list_append(&pool->spares, &spare->link);
	pool->count++;
	pools->bytes += spare->bytes;
	begin_work(pools, spare);
	int result = spare_start(spare, &err);
	end_work(pools, spare);
	if (result == 0) {
		spare->expiry = deadline_in(LIFE_MS);
		log_debug("spare sandbox %s is ready", sandbox_id(spare->box));
		return;
	}
	log_debug("start a spare sandbox: %s", err.message);
	pool->next_build = deadline_in(RETRY_MS);
}

/* Each of these does one piece of work and returns true, or else lowers *next to when it may have some. */
typedef bool chore(struct pools *pools, struct pool *pool, int64_t *next);

static bool is_due(int64_t time, int64_t *next)
{
	if (deadline_passed(time))
		return true;
	*next = MIN(*next, time);
	return false;
}

/* What is only for a burst must not crowd out the first spares of other pools, or their kernels. */
static bool has_room_for_spare(const struct pools *pools, const struct pool *pool)
{
	int64_t bytes = pools->bytes + SPARE_BARE_BYTES;

	if (pool->count < pool->size.depth)
		return bytes <= pools->budget;
	return !pool->wanted && pool->count < pool->size.burst && bytes <= pools->budget / 4;
}

static bool tend(struct pools *pools, struct pool *pool, int64_t *next)
{
	bool retired = is_due(pool->expiry, next);

	list_for_each (spare, &pool->spares, struct spare, link)
		if (!spare->is_busy && (retired || is_due(spare->expiry, next))) {
			discard(pools, pool, spare);
			return true;
		}
	if (retired && pool->count == 0) {
		list_remove(&pool->link);
		pools->count--;
		sandbox_record_free(&pool->shape);
		free(pool);
		pthread_cond_broadcast(&pools->changed);
		return true;
	}
	if (retired || !has_room_for_spare(pools, pool) || !is_due(pool->next_build, next))
		return false;
	/* To the back, so that a busy pool starves no other. */
	list_remove(&pool->link);
	list_append(&pools->pools, &pool->link);
	build(pools, pool);
	return true;
}

/* A quarter of the budget is left to bare spares, of which it holds many. */
static bool kernel_fits(const struct pools *pools, const struct spare *spare, int64_t bytes)
{
	return pools->bytes - spare->bytes + bytes <= pools->budget - pools->budget / 4;
}

static int start_kernel(struct pools *pools, struct pool *pool, struct spare *spare, int64_t *bytes, struct error *err)
{
	begin_work(pools, spare);
	auto_close int connection = spare_begin_kernel(spare, spare->ready, err);
	end_work(pools, spare);
	if (connection < 0)
		return -1;
	if (is_retired(pool))
		return error_set(err, ERROR_CANCELLED, "it is no longer needed");

	pools->warming = pool;
	pools->warming_connection = connection;
	begin_work(pools, spare);
	int result = spare_await_kernel(spare, connection, bytes, err);
	end_work(pools, spare);
	pools->warming = NULL;
	return result;
}

static void warm_up(struct pools *pools, struct pool *pool, struct spare *spare)
{
	int64_t bytes = pool->warm_bytes;
	struct error err;

	spare->ready = pool->wanted;
	set_bytes(pools, spare, bytes);
	if (start_kernel(pools, pool, spare, &bytes, &err) < 0) {
		log_debug("start a kernel in a spare sandbox: %s", err.message);
		pool->next_warming = deadline_in(KERNEL_RETRY_MS);
		spare->expiry = 0;
		return;
	}
	if (spare->ready == pool->wanted)
		pool->warm_bytes = bytes;
	if (kernel_fits(pools, spare, bytes))
		log_debug("spare sandbox %s has a kernel", sandbox_id(spare->box));
	else
		spare->expiry = 0;
	set_bytes(pools, spare, bytes);
}

static size_t count_warm(const struct pool *pool)
{
	size_t count = 0;

	list_for_each (spare, &pool->spares, struct spare, link)
		count += spare->ready == pool->wanted;
	return count;
}

/* Spares that are left from a burst stay bare. */
static bool warm(struct pools *pools, struct pool *pool, int64_t *next)
{
	if (!pool->wanted || is_retired(pool) || count_warm(pool) >= pool->size.depth ||
	    !is_due(pool->next_warming, next))
		return false;
	list_for_each (spare, &pool->spares, struct spare, link)
		if (!spare->is_busy && !deadline_passed(spare->expiry) && spare->ready != pool->wanted &&
		    kernel_fits(pools, spare, pool->warm_bytes)) {
			warm_up(pools, pool, spare);
			return true;
		}
	return false;
}

static bool do_one(struct pools *pools, chore *work, int64_t *next)
{
	list_for_each (pool, &pools->pools, struct pool, link)
		if (work(pools, pool, next))
			return true;
	return false;
}

static void *keep_doing(struct pools *pools, chore *work)
{
	lock_scope(&pools->lock);
	while (!pools->stopping || pools->count > 0) {
		int64_t next = NO_DEADLINE;

		if (!do_one(pools, work, &next))
			deadline_wait(&pools->changed, &pools->lock, next);
	}
	return NULL;
}

static void *run_builder(void *pools)
{
	return keep_doing(pools, tend);
}

static void *run_warmer(void *pools)
{
	return keep_doing(pools, warm);
}

struct pools *pools_open(struct manager *manager)
{
	struct pools *pools = xnew(struct pools);

	*pools = (struct pools){
		.manager = manager,
		.budget = manager->config.pool_memory_mb * (int64_t)MIB,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.pools = LIST_INIT(pools->pools),
	};
	return pools;
}

int pools_start(struct pools *pools, struct error *err)
{
	void *(*const runs[ARRAY_SIZE(pools->threads)])(void *) = {run_builder, run_warmer};

	for (; pools->thread_count < ARRAY_SIZE(runs); pools->thread_count++)
		if (thread_start(&pools->threads[pools->thread_count], runs[pools->thread_count], pools, err) < 0)
			return -1;
	return 0;
}

static void retire_all(struct pools *pools)
{
	lock_scope(&pools->lock);
	pools->stopping = true;
	list_for_each (pool, &pools->pools, struct pool, link)
		retire(pools, pool);
	pthread_cond_broadcast(&pools->changed);
}

void pools_stop(struct pools *pools)
{
	retire_all(pools);
	while (pools->thread_count > 0)
		pthread_join(pools->threads[--pools->thread_count], NULL);
}

void pools_close(struct pools *pools)
{
	pools_stop(pools);
	free(pools);
}
