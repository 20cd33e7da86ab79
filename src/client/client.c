#include <sys/eventfd.h>

#include "base/socket.h"
#include "base/text.h"
#include "client/pool.h"

/* Returns NULL if the URL has no such part. */
static char *url_part(CURLU *url, CURLUPart which)
{
	char *part = NULL;

	libcurl()->url_get(url, which, &part, 0);
	char *copy = xstrdup_or_null(part);
	libcurl()->free(part);
	return copy;
}

static int set_url(struct pool *pool, const char *text, struct error *err)
{
	CLEANUP(libcurl_free_urlp) CURLU *url = libcurl()->url();

	libcurl()->url_set(url, CURLUPART_URL, text, 0);
	auto_free char *scheme = url_part(url, CURLUPART_SCHEME);
	auto_free char *host = url_part(url, CURLUPART_HOST);
	auto_free char *port = url_part(url, CURLUPART_PORT);

	pool->is_https = text_equal(scheme, "https");
	if (!host || (!pool->is_https && !text_equal(scheme, "http")) || strpbrk(text, "?#"))
		return error_set(err, ERROR_INVALID, "\"%s\" is not a server's URL, such as http://127.0.0.1:8080",
		                 text);

	size_t length = strlen(text);
	while (text[length - 1] == '/')
		length--;
	pool->url = xstrndup(text, length);
	pool->host = port ? xasprintf("%s:%s", host, port) : xstrdup(host);
	pool->is_loopback = host_is_loopback(host);
	return 0;
}

/* It takes no parsing, so a client that never asks anything never loads libcurl. */
static void set_local_url(struct pool *pool)
{
	pool->url = xstrdup("http://localhost");
	pool->host = xstrdup("localhost");
	pool->is_loopback = true;
}

static void channel_close(struct channel channel)
{
	libcurl()->easy_cleanup(channel.easy);
	libcurl()->multi_cleanup(channel.multi);
}

static void pool_free(struct pool *pool)
{
	for (size_t i = 0; i < pool->idle_count; i++)
		channel_close(pool->idle[i]);
	free(pool->url);
	free(pool->host);
	free(pool->socket_path);
	free(pool->api_key);
	free(pool);
}

static void set_up_curl(void)
{
	libcurl()->global_init(CURL_GLOBAL_DEFAULT);
}

int pool_take(struct pool *pool, struct channel *channel, struct error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	lock_scope(&pool->idle_lock);

	if (pool->idle_count > 0) {
		*channel = pool->idle[--pool->idle_count];
		return 0;
	}
	pthread_once(&once, set_up_curl);
	struct channel fresh = {.multi = libcurl()->multi_init(), .easy = libcurl()->easy_init()};
	if (!fresh.multi || !fresh.easy) {
		channel_close(fresh);
		return error_set(err, ERROR_EXHAUSTED, "libcurl cannot start a request; too many files may be open");
	}
	*channel = fresh;
	return 0;
}

void pool_give_back(struct pool *pool, struct channel channel)
{
	lock_scope(&pool->idle_lock);

	libcurl()->easy_reset(channel.easy);
	if (pool->idle_count < IDLE_CHANNELS_MAX)
		pool->idle[pool->idle_count++] = channel;
	else
		channel_close(channel);
}

int pool_start_server(struct pool *pool, bool again, struct error *err)
{
	lock_scope(&pool->start_lock);

	if (!pool->start_server || (pool->server_was_started && !again))
		return 0;
	if (pool->start_server(pool->context, err) < 0)
		return error_set(err, ERROR_UNAVAILABLE, "%s", err->message);
	pool->server_was_started = true;
	return 0;
}

static struct client *client_new(struct pool *pool, struct error *err)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0) {
		error_fill_errno(err, "make an eventfd");
		return NULL;
	}
	struct client *client = xnew(struct client);
	client->pool = pool;
	client->cancel_fd = fd;
	return client;
}

struct client *client_open(const struct client_config *config, struct error *err)
{
	struct pool *pool = xnew(struct pool);
	struct client *client = NULL;

	pool->socket_path = config->url ? NULL : xstrdup(config->socket_path);
	pool->api_key = xstrdup_or_null(config->api_key);
	pool->start_server = config->url ? NULL : config->start_server;
	pool->context = config->context;
	pthread_mutex_init(&pool->start_lock, NULL);
	pthread_mutex_init(&pool->idle_lock, NULL);

	if (!config->url)
		set_local_url(pool);
	if (!config->url || set_url(pool, config->url, err) == 0)
		client = client_new(pool, err);
	if (client)
		client->owns_pool = true;
	else
		pool_free(pool);
	return client;
}

struct client *client_branch(struct client *parent, struct error *err)
{
	return client_new(parent->pool, err);
}

void client_set_host(struct client *client, const char *host)
{
	free(client->host);
	client->host = xstrdup_or_null(host);
}

int64_t client_bytes_moved(const struct client *client)
{
	return client->bytes_moved;
}

void client_set_ticker(struct client *client, client_ticker *tick, void *context)
{
	client->tick = tick;
	client->tick_context = context;
}

void client_close(struct client *client)
{
	free(client->host);
	if (client->owns_pool)
		pool_free(client->pool);
	close(client->cancel_fd);
	free(client);
}

void client_cancel(struct client *client)
{
	client->cancelled = true;
	eventfd_write(client->cancel_fd, 1);
}

bool client_is_cancelled(const struct client *client)
{
	return client->cancelled;
}
