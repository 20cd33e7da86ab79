#include "sandbox/recorder.h"

#include "base/thread.h"
#include "sandbox/journal.h"
#include "sandbox/metrics.h"
#include "sandbox/private.h"

#define TICK_MS SECOND_MS
#define TICKS_PER_ROUND 5
/* With many sandboxes a round takes longer, so that an idle server stays idle. */
#define SAMPLES_PER_TICK 16

struct recorder {
	struct manager *manager;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t stop_requested;
	bool stopping;
};

static void write_logs(struct manager *manager)
{
	if (!atomic_exchange(&manager->has_unwritten_logs, false))
		return;

	auto_sandboxes all = manager_list(manager, NULL);
	struct error err;

	for (size_t i = 0; i < all.count; i++)
		if (journal_flush(all.items[i], &err) < 0)
			log_warn("write the log of sandbox %s: %s", sandbox_id(all.items[i]), err.message);
}

/* Each sandbox has its own tick in a round, so that no request waits behind thousands of samples. */
static void take_samples(struct manager *manager, size_t tick)
{
	size_t live_count = manager_live_count(manager);
	size_t ticks = MAX(TICKS_PER_ROUND, live_count / SAMPLES_PER_TICK);
	auto_sandboxes all = live_count ? manager_list(manager, NULL) : (struct sandboxes){0};
	struct error err;

	for (size_t i = 0; i < all.count && !manager->closing; i++)
		if (monitor_hash_id(sandbox_id(all.items[i])) % ticks == tick % ticks &&
		    metrics_sample(all.items[i], &err) < 0)
			log_debug("sample sandbox %s: %s", sandbox_id(all.items[i]), err.message);
}

/* Returns false once it is time to stop. */
static bool rest(struct recorder *recorder)
{
	lock_scope(&recorder->lock);
	if (!recorder->stopping)
		deadline_wait(&recorder->stop_requested, &recorder->lock, deadline_in(TICK_MS));
	return !recorder->stopping;
}

static void *record(void *argument)
{
	struct recorder *recorder = argument;

	for (size_t tick = 0; rest(recorder); tick++) {
		write_logs(recorder->manager);
		take_samples(recorder->manager, tick);
	}
	write_logs(recorder->manager);
	return NULL;
}

struct recorder *recorder_start(struct manager *manager, struct error *err)
{
	auto_free struct recorder *recorder = xnew(struct recorder);

	*recorder = (struct recorder){manager, .lock = PTHREAD_MUTEX_INITIALIZER,
	                              .stop_requested = PTHREAD_COND_INITIALIZER};
	return thread_start(&recorder->thread, record, recorder, err) < 0 ? NULL : take_ptr(recorder);
}

void recorder_stop(struct recorder *recorder)
{
	{
		lock_scope(&recorder->lock);
		recorder->stopping = true;
		pthread_cond_signal(&recorder->stop_requested);
	}
	pthread_join(recorder->thread, NULL);
	free(recorder);
}
