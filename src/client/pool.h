/* What the clients that stem from one client_open() share. Private to src/client. */
#pragma once

#include <stdatomic.h>

#include "base/libcurl.h"
#include "client/client.h"

#define IDLE_CHANNELS_MAX 8

/* Carries one request at a time, and keeps its connection open in between. */
struct channel {
	CURLM *multi;
	CURL *easy;
};

struct pool {
	char *url;  /* without a final slash */
	char *host; /* of the URL, with any port */
	bool is_https;
	bool is_loopback;
	char *socket_path;
	char *api_key;
	int (*start_server)(void *context, struct error *err);
	void *context;

	pthread_mutex_t start_lock; /* guards start_server() and the next field */
	bool server_was_started;

	pthread_mutex_t idle_lock; /* guards the rest */
	struct channel idle[IDLE_CHANNELS_MAX];
	size_t idle_count;
};

struct client {
	struct pool *pool;
	bool owns_pool;
	char *host; /* or NULL for the URL's */
	atomic_bool cancelled;
	int cancel_fd;       /* readable once cancelled */
	client_ticker *tick; /* or NULL */
	void *tick_context;
	_Atomic int64_t bytes_moved;
};

int pool_take(struct pool *pool, struct channel *channel, struct error *err);
void pool_give_back(struct pool *pool, struct channel channel);
/* Has the server started, if the pool knows how: the first time, and `again` once it has gone. */
int pool_start_server(struct pool *pool, bool again, struct error *err);
