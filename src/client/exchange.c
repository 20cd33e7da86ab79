#include "client/exchange.h"

#include <fcntl.h>
#include <strings.h>
#include <sys/un.h>

#include "base/io.h"
#include "base/text.h"
#include "client/failure.h"

#define CONNECT_TIMEOUT_MS (30 * SECOND_MS)
/* Streams carry keepalives, so a server that is silent for this long is lost. */
#define SILENCE_MAX_MS (3 * MINUTE_MS)
#define LINGER_MS 200
#define CANCEL_DELAY_MS (5 * SECOND_MS)
#define ATTEMPTS_MAX 3

/* `label` ends with its colon. Returns NULL for another header. */
static const char *header_value(char *line, const char *label)
{
	return strncasecmp(line, label, strlen(label)) == 0 ? text_trim(line + strlen(label)) : NULL;
}

static size_t on_header(char *line, size_t one, size_t size, void *context)
{
	struct exchange *exchange = context;
	auto_free char *copy = xstrndup(line, size);
	const char *token = header_value(copy, "X-Next-Token:");

	if (token) {
		free(exchange->next_token);
		exchange->next_token = xstrdup(token);
	} else if (header_value(copy, "Retry-After:")) {
		exchange->invites_retry = true;
	} else if (text_equal(header_value(copy, "Should-Retry:"), "false")) {
		exchange->forbids_retry = true;
	} else if (!*text_trim(copy)) {
		curl_easy_getinfo(exchange->channel.easy, CURLINFO_RESPONSE_CODE, &exchange->status);
		exchange->has_head = exchange->status >= 200;
	}
	return size;
}

static size_t on_data(char *data, size_t one, size_t size, void *context)
{
	struct exchange *exchange = context;

	buffer_add(&exchange->unread, data, size);
	exchange->client->bytes_moved += (int64_t)size;
	exchange->last_activity = clock_monotonic_ms();
	return size;
}

static size_t read_body(char *data, size_t one, size_t size, void *context)
{
	struct exchange *exchange = context;
	ssize_t count = io_read(exchange->body_fd, data, size, NO_DEADLINE, &exchange->failure);

	exchange->client->bytes_moved += MAX(count, 0);
	exchange->last_activity = clock_monotonic_ms();
	return count < 0 ? CURL_READFUNC_ABORT : (size_t)count;
}

/* A Unix socket's path may be longer than an address can be, so libcurl is given a descriptor's name for it. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
	struct exchange *exchange = context;
	const char *path = exchange->client->pool->socket_path;

	if (path) {
		struct sockaddr_un *name = (void *)&address->addr; /* libcurl has room for any address there */

		close_fd(&exchange->socket_file);
		exchange->socket_file = open(path, O_PATH | O_CLOEXEC);
		if (exchange->socket_file < 0) {
			exchange->open_errno = errno;
			return CURL_SOCKET_BAD;
		}
		snprintf(name->sun_path, sizeof(name->sun_path), "/proc/self/fd/%d", exchange->socket_file);
		address->addrlen = sizeof(*name);
	}
	return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

/* A server at api.DOMAIN, as hosted E2B is, has a name for each port. Any other takes all at one address. */
char *exchange_base_url(const struct pool *pool, const struct client_sandbox *box, int port)
{
	const char *domain = text_after(pool->host, "api.");

	if (box && domain && (!box->domain || text_equal(box->domain, domain)))
		return xasprintf("%s://%d-%s.%s", pool->is_https ? "https" : "http", port, box->id, domain);
	return xstrdup(pool->url);
}

static void add_header(struct strings *headers, const char *name, const char *value)
{
	if (value)
		strings_add_owned(headers, xasprintf("%s: %s", name, value));
}

static int set_headers(struct exchange *exchange, const struct client_request *request, struct error *err)
{
	auto_strings headers = {0};

	strings_add(&headers, "Expect:");
	add_header(&headers, "Content-Type", request->content_type);
	if (request->headers)
		strings_add_all(&headers, request->headers);
	if (request->box) {
		strings_add_owned(&headers, xasprintf("E2b-Sandbox-Port: %d", request->port));
		add_header(&headers, "E2b-Sandbox-Id", request->box->id);
		add_header(&headers, "X-Access-Token", request->box->access_token);
		add_header(&headers, "E2B-Traffic-Access-Token", request->box->traffic_token);
	} else {
		add_header(&headers, "Host", exchange->client->host);
		add_header(&headers, "X-API-Key", exchange->client->pool->api_key);
	}

	for (size_t i = 0; i < headers.count; i++) {
		const char *header = headers.items[i];

		if (strpbrk(header, "\r\n"))
			return error_set(err, ERROR_INVALID, "the value for %.*s has a line break in it",
			                 (int)strcspn(header, ":"), header);
		exchange->headers = libcurl()->slist_append(exchange->headers, header);
	}
	curl_easy_setopt(exchange->channel.easy, CURLOPT_HTTPHEADER, exchange->headers);
	return 0;
}

static void set_route(struct exchange *exchange, const struct client_request *request)
{
	const struct pool *pool = exchange->client->pool;
	CURL *easy = exchange->channel.easy;
	auto_free char *base = exchange_base_url(pool, request->box, request->port);
	auto_free char *url = xasprintf("%s%s", base, request->path);
	const char *authorities = getenv("SSL_CERT_FILE");

	curl_easy_setopt(easy, CURLOPT_URL, url);
	curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
	curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
	curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, exchange);
	curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
	if (pool->is_loopback)
		curl_easy_setopt(easy, CURLOPT_PROXY, "");
	if (!text_is_empty(authorities))
		curl_easy_setopt(easy, CURLOPT_CAINFO, authorities);
	if (pool->socket_path)
		curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH,
		                 "/"); /* open_socket() puts the real one in its place */
	curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
}

static void set_transfer(struct exchange *exchange, const struct client_request *request)
{
	CURL *easy = exchange->channel.easy;

	curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(easy, CURLOPT_USERAGENT, "cubby/" CUBBY_VERSION);
	curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, exchange->curl_message);
	curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(easy, CURLOPT_HEADERDATA, exchange);
	curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_data);
	curl_easy_setopt(easy, CURLOPT_WRITEDATA, exchange);
	if (request->body_fd) {
		exchange->body_fd = *request->body_fd;
		curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
		curl_easy_setopt(easy, CURLOPT_READFUNCTION, read_body);
		curl_easy_setopt(easy, CURLOPT_READDATA, exchange);
	} else if (request->content_type) {
		curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
		curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, request->body_size ? request->body : "");
	}
}

static void advance(struct exchange *exchange)
{
	int count;

	if (libcurl()->multi_perform(exchange->channel.multi, &count) != CURLM_OK) {
		exchange->is_finished = true;
		exchange->outcome = CURLE_FAILED_INIT;
	}
	const CURLMsg *message = libcurl()->multi_info_read(exchange->channel.multi, &count);
	if (message && message->msg == CURLMSG_DONE) {
		exchange->is_finished = true;
		exchange->outcome = message->data.result;
	}
}

static int explain_outcome(const struct exchange *exchange, struct error *err)
{
	const char *reason =
		*exchange->curl_message ? exchange->curl_message : libcurl()->easy_strerror(exchange->outcome);

	if (exchange->failure.kind != ERROR_NONE)
		return error_set(err, exchange->failure.kind, "%s", exchange->failure.message);
	if (exchange->outcome == CURLE_COULDNT_CONNECT && exchange->client->pool->socket_path) {
		long errnum = 0;

		curl_easy_getinfo(exchange->channel.easy, CURLINFO_OS_ERRNO, &errnum);
		return error_set(err, ERROR_UNAVAILABLE, "cannot reach the server at %s: %s",
		                 exchange->client->pool->socket_path,
		                 strerror(exchange->open_errno ? exchange->open_errno : (int)errnum));
	}
	switch (exchange->outcome) {
	case CURLE_GOT_NOTHING:
	case CURLE_PARTIAL_FILE:
	case CURLE_RECV_ERROR:
	case CURLE_SEND_ERROR:
		return error_set(err, ERROR_DISCONNECTED, "the connection to the server broke off: %s", reason);
	default:
		return error_set(err, ERROR_UNAVAILABLE, "cannot reach the server at %s: %s",
		                 exchange->client->pool->url, reason);
	}
}

/* Also returns EXCHANGE_MORE once, for the head. */
enum exchange_progress exchange_receive(struct exchange *exchange, int64_t deadline, struct error *err)
{
	const struct client *client = exchange->client;
	struct curl_waitfd cancel = {.fd = client->cancel_fd, .events = CURL_WAIT_POLLIN};
	size_t had_size = exchange->unread.size;
	bool had_head = exchange->has_head;

	if (had_size > CLIENT_MESSAGE_MAX)
		return error_set(err, ERROR_TOO_LARGE, "a message from the server is over %zu MiB",
		                 CLIENT_MESSAGE_MAX / MIB);
	for (;;) {
		bool is_cancellable = deadline_passed(exchange->cancellable_at);

		if (is_cancellable && client->cancelled)
			return error_set(err, ERROR_CANCELLED, "cancelled");
		if (!exchange->is_finished)
			advance(exchange);
		if (exchange->unread.size > had_size || exchange->has_head != had_head)
			return EXCHANGE_MORE;
		if (exchange->is_finished)
			return exchange->outcome == CURLE_OK ? EXCHANGE_END : explain_outcome(exchange, err);
		if (deadline_passed(deadline))
			return EXCHANGE_DEADLINE;

		int64_t lost_at = exchange->may_wait_long ? NO_DEADLINE : exchange->last_activity + SILENCE_MAX_MS;
		if (deadline_passed(lost_at))
			return error_set(err, ERROR_UNAVAILABLE, "the server has stopped answering");
		int64_t look_at = is_cancellable ? deadline_in(MINUTE_MS) : exchange->cancellable_at;
		int64_t tick_at = client->tick ? client->tick(client->tick_context) : NO_DEADLINE;
		int timeout = deadline_timeout(MIN(MIN(deadline, tick_at), MIN(lost_at, look_at)));
		libcurl()->multi_poll(exchange->channel.multi, &cancel, is_cancellable ? 1 : 0, timeout, NULL);
	}
}

void exchange_linger(struct exchange *exchange)
{
	int64_t deadline = deadline_in(LINGER_MS);
	struct error ignored;

	while (exchange_receive(exchange, deadline, &ignored) == EXCHANGE_MORE)
		continue;
}

static int receive_all(struct exchange *exchange, struct error *err)
{
	enum exchange_progress progress;

	do
		progress = exchange_receive(exchange, NO_DEADLINE, err);
	while (progress == EXCHANGE_MORE);
	return progress == EXCHANGE_END ? 0 : -1;
}

static int send_request(struct exchange *exchange, const struct client_request *request, struct error *err)
{
	if (pool_take(exchange->client->pool, &exchange->channel, err) < 0 || set_headers(exchange, request, err) < 0)
		return -1;
	set_route(exchange, request);
	set_transfer(exchange, request);
	libcurl()->multi_add_handle(exchange->channel.multi, exchange->channel.easy);

	if (exchange_receive(exchange, NO_DEADLINE, err) == EXCHANGE_FAILED)
		return -1;
	if (exchange->status >= 200 && exchange->status < 300)
		return 0;
	receive_all(exchange, err); /* even a part of the body helps to explain */
	failure_of_reply(exchange->status, &exchange->unread, err);
	if ((exchange->status == 429 || exchange->invites_retry) && !exchange->forbids_retry)
		err->errnum = EAGAIN;
	return -1;
}

static struct exchange *exchange_new(struct client *client, const struct client_request *request)
{
	struct exchange *exchange = xnew(struct exchange);

	exchange->client = client;
	exchange->socket_file = -1;
	exchange->may_wait_long = request->may_wait_long;
	exchange->last_activity = clock_monotonic_ms();
	if (request->makes_something && !client->cancelled)
		exchange->cancellable_at = deadline_in(CANCEL_DELAY_MS);
	return exchange;
}

/* A server that exits when idle may have done so, or do so just as the request arrives. */
struct exchange *exchange_start(struct client *client, const struct client_request *request, struct error *err)
{
	bool has_gone = false;

	for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
		if (pool_start_server(client->pool, has_gone, err) < 0)
			return NULL;
		auto_exchange *exchange = exchange_new(client, request);
		if (send_request(exchange, request, err) == 0)
			return take_ptr(exchange);
		has_gone = exchange->outcome == CURLE_COULDNT_CONNECT && client->pool->start_server;
		if (!has_gone && !(err->kind == ERROR_DISCONNECTED && request->may_be_repeated))
			break;
	}
	return NULL;
}

struct exchange *exchange_start_json(struct client *client, struct client_request request, const json_t *body,
                                     struct error *err)
{
	auto_buffer text = {0};

	if (body) {
		json_add_dump(&text, body, JSON_COMPACT);
		request.content_type = "application/json";
		request.body = text.data;
		request.body_size = text.size;
	}
	return exchange_start(client, &request, err);
}

int exchange_finish(struct exchange *exchange, json_t **reply, struct error *err)
{
	if (receive_all(exchange, err) < 0)
		return -1;
	if (!reply)
		return 0;
	*reply = NULL;
	if (exchange->unread.size > 0 && !(*reply = json_parse(exchange->unread.data, exchange->unread.size, err)))
		return error_set(err, ERROR_INTERNAL, "%s does not speak the E2B protocol: %s",
		                 exchange->client->pool->url, err->message);
	return 0;
}

void exchange_close(struct exchange *exchange)
{
	if (exchange->channel.multi) {
		/* This closes the connection if the reply has not ended. */
		libcurl()->multi_remove_handle(exchange->channel.multi, exchange->channel.easy);
		pool_give_back(exchange->client->pool, exchange->channel);
	}
	close_fd(&exchange->socket_file);
	libcurl()->slist_free_all(exchange->headers);
	buffer_free(&exchange->unread);
	free(exchange->next_token);
	free(exchange);
}

int client_call(struct client *client, const char *method, const char *path, const json_t *body, json_t **reply,
                struct error *err)
{
	struct client_request request = {.method = method, .path = path, .may_be_repeated = text_equal(method, "GET")};
	auto_exchange *exchange = exchange_start_json(client, request, body, err);

	return exchange ? exchange_finish(exchange, reply, err) : -1;
}
