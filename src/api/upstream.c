#include "api/upstream.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/libcurl.h"
#include "base/text.h"

/* The head must fit the client's connection beside the request's. */
#define HEAD_MAX (56 * KIB)
/* libmicrohttpd sends no reply before the request's end, so this much of an earlier one is held back. */
#define HELD_BACK_MAX (16 * MIB)
#define PIECE_SIZE (64L * 1024)
#define WAIT_STEP_MS 60000

struct upstream {
	CURLM *multi;
	CURL *easy;
	struct curl_slist *headers;
	int socket;
	int stand_in; /* libcurl closes it */
	int hang_up;  /* an epoll set, readable once the client has left: libcurl cannot wait for POLLRDHUP itself */
	char failure[CURL_ERROR_SIZE];
	bool done;
	CURLcode result;

	bool has_input;
	const char *input; /* the caller's piece of the request's body */
	size_t input_size;
	int64_t input_left; /* of a body of known size */
	bool input_ended;
	bool starved; /* libcurl has sent all that it got, and is paused */

	struct upstream_reply reply;
	size_t head_size;
	char *output; /* the reader's space, which saves a copy through reply.body */
	size_t output_size;
	size_t output_used;
	bool sated;            /* libcurl has more than the reader took, and is paused */
	int64_t body_taken;    /* from libcurl */
	int64_t body_bypassed; /* read from the socket; libcurl is then not run again */
};

/*
 * libcurl 7.88 calls connect() even on a socket that it is told is connected. So it gets a stand-in to connect, which
 * as a datagram socket sends nothing, and the real one takes its number just before the request.
 */
static curl_socket_t open_stand_in(void *state, curlsocktype purpose, struct curl_sockaddr *address)
{
	struct upstream *upstream = state;

	if (upstream->stand_in >= 0) /* There is no second try. */
		return CURL_SOCKET_BAD;
	upstream->stand_in = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	return upstream->stand_in;
}

static int swap_sockets(void *state, char *peer, char *local, int peer_port, int local_port)
{
	const struct upstream *upstream = state;

	return dup3(upstream->socket, upstream->stand_in, O_CLOEXEC) < 0 ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static size_t give_input(char *data, size_t one, size_t size, void *state)
{
	struct upstream *upstream = state;

	if (upstream->input_size == 0) {
		upstream->starved = !upstream->input_ended;
		return upstream->starved ? CURL_READFUNC_PAUSE : 0;
	}
	size = MIN(size, upstream->input_size);
	memcpy(data, upstream->input, size);
	upstream->input += size;
	upstream->input_size -= size;
	upstream->input_left -= (int64_t)size;
	return size;
}

static void end_head(struct upstream *upstream)
{
	long status = 0;

	curl_easy_getinfo(upstream->easy, CURLINFO_RESPONSE_CODE, &status);
	if (status >= 200 || status == 101)
		upstream->reply.status = (int)status;
	else /* The real reply follows. */
		strings_free(&upstream->reply.headers);
}

static size_t take_header(char *data, size_t one, size_t size, void *state)
{
	struct upstream *upstream = state;
	struct strings *headers = &upstream->reply.headers;
	auto_free char *line = xstrndup(data, size);
	char *colon = line + strcspn(line, ": \t");

	if (upstream->reply.status) /* a trailer */
		return size;
	upstream->head_size += size;
	if (upstream->head_size > HEAD_MAX)
		return 0;
	if (line[0] == '\r' || line[0] == '\n') {
		end_head(upstream);
	} else if (*colon == ':') {
		strings_add_owned(headers, xstrndup(line, (size_t)(colon - line)));
		strings_add(headers, text_trim(colon + 1));
	} else if (colon == line && headers->count > 0) { /* a folded line */
		auto_free char *start = headers->items[headers->count - 1];

		headers->items[headers->count - 1] = xasprintf("%s %s", start, text_trim(line));
	}
	return size;
}

static size_t fill_output(struct upstream *upstream, const char *data, size_t size)
{
	size = MIN(size, upstream->output_size - upstream->output_used);
	if (size > 0)
		memcpy(upstream->output + upstream->output_used, data, size);
	upstream->output_used += size;
	return size;
}

/* One run of libcurl reads a hundred pieces if it can. After a 101 it is never run again, so it may keep none back. */
static bool should_pause(const struct upstream *upstream, size_t size)
{
	bool fits = upstream->output_used == 0 || size <= upstream->output_size - upstream->output_used;

	return upstream->input_ended && upstream->reply.status != 101 && (!fits || upstream->reply.body.size > 0);
}

static size_t take_body(char *data, size_t one, size_t size, void *state)
{
	struct upstream *upstream = state;

	if (should_pause(upstream, size)) {
		upstream->sated = true;
		return CURL_WRITEFUNC_PAUSE;
	}
	if (!upstream->input_ended && upstream->reply.body.size > HELD_BACK_MAX)
		return 0;

	upstream->body_taken += (int64_t)size;

	size_t direct = fill_output(upstream, data, size);
	buffer_add(&upstream->reply.body, data + direct, size - direct);
	return size;
}

static int transfer_failure(const struct upstream *upstream, struct error *err)
{
	if (upstream->head_size > HEAD_MAX)
		return error_set(err, ERROR_TOO_LARGE, "its reply's headers are larger than %zu KiB", HEAD_MAX / KIB);
	if (upstream->result == CURLE_WRITE_ERROR)
		return error_set(err, ERROR_TOO_LARGE, "it sent more than %zu MiB before the request had ended",
		                 HELD_BACK_MAX / MIB);
	return error_set(err, ERROR_DISCONNECTED, "%s",
	                 *upstream->failure ? upstream->failure : "it closed the connection");
}

/* Runs libcurl until `reached` or the transfer's end. Only the client and the sandbox's life limit the wait. */
static int run_until(struct upstream *upstream, bool (*reached)(const struct upstream *), struct error *err)
{
	for (bool first = true; !upstream->done && !reached(upstream); first = false) {
		struct curl_waitfd hang_up = {.fd = upstream->hang_up, .events = CURL_WAIT_POLLIN};
		CURLMcode status =
			first ? CURLM_OK : libcurl()->multi_wait(upstream->multi, &hang_up, 1, WAIT_STEP_MS, NULL);
		int count;

		if (hang_up.revents)
			return error_set(err, ERROR_CANCELLED, "the client went away");
		if (status != CURLM_OK || (status = libcurl()->multi_perform(upstream->multi, &count)) != CURLM_OK)
			return error_set(err, ERROR_INTERNAL, "libcurl: %s", libcurl()->multi_strerror(status));

		const CURLMsg *end = libcurl()->multi_info_read(upstream->multi, &count);
		if (end) {
			upstream->done = true;
			upstream->result = end->data.result;
		}
	}
	return 0;
}

/* libcurl may call back, and be paused again, before this returns. */
static void resume(struct upstream *upstream)
{
	if (upstream->done || !(upstream->starved || upstream->sated))
		return;
	upstream->starved = upstream->sated = false;
	upstream->result = libcurl()->easy_pause(upstream->easy, CURLPAUSE_CONT);
	upstream->done = upstream->result != CURLE_OK;
}

/* libcurl stops sending at a status that refuses or redirects the request. */
static bool input_is_spent(const struct upstream *upstream)
{
	return upstream->starved || upstream->input_left == 0 || upstream->reply.status >= 300 ||
	       upstream->reply.status == 101;
}

int upstream_write(struct upstream *upstream, const char *data, size_t size, struct error *err)
{
	upstream->input = data;
	upstream->input_size = size;
	resume(upstream);

	int result = run_until(upstream, input_is_spent, err);
	upstream->input_size = 0;
	if (result == 0 && upstream->result == CURLE_WRITE_ERROR)
		return transfer_failure(upstream, err);
	return result;
}

static bool has_head(const struct upstream *upstream)
{
	return upstream->reply.status != 0;
}

/* libcurl has checked Content-Length, but a chunked body overrides it. */
static int64_t body_size(const struct strings *headers)
{
	int64_t size = -1;

	for (size_t i = 0; i < headers->count; i += 2) {
		if (strcasecmp(headers->items[i], "Transfer-Encoding") == 0)
			return -1;
		if (strcasecmp(headers->items[i], "Content-Length") == 0)
			text_to_int(headers->items[i + 1], 0, INT64_MAX - 1, &size);
	}
	return size;
}

struct upstream_reply *upstream_await_reply(struct upstream *upstream, struct error *err)
{
	upstream->input_ended = true;
	resume(upstream);
	if (run_until(upstream, has_head, err) < 0 || (!has_head(upstream) && transfer_failure(upstream, err) < 0))
		return NULL;
	upstream->reply.size = body_size(&upstream->reply.headers);
	return &upstream->reply;
}

static bool has_output(const struct upstream *upstream)
{
	return upstream->output_used > 0;
}

/* Whether all that remains is a known number of bytes in the socket. Read there, they come twice as fast. */
static bool may_bypass(const struct upstream *upstream)
{
	curl_off_t received = -1;

	if (upstream->done || upstream->sated || upstream->has_input || upstream->reply.size < 0)
		return false;
	curl_easy_getinfo(upstream->easy, CURLINFO_SIZE_DOWNLOAD_T, &received);
	return received == upstream->body_taken;
}

static ssize_t read_socket(struct upstream *upstream, char *data, size_t size, struct error *err)
{
	struct pollfd watched[] = {{upstream->socket, POLLIN}, {upstream->hang_up, POLLIN}};
	int64_t left = upstream->reply.size - upstream->body_taken - upstream->body_bypassed;
	ssize_t got;

	if (left <= 0)
		return 0;
	while ((got = recv(upstream->socket, data, MIN(size, (uint64_t)left), MSG_DONTWAIT)) < 0) {
		if ((errno != EAGAIN && errno != EINTR) ||
		    (poll(watched, ARRAY_SIZE(watched), -1) < 0 && errno != EINTR))
			return error_errno(err, "read the reply");
		if (watched[1].revents)
			return error_set(err, ERROR_CANCELLED, "the client went away");
	}
	upstream->body_bypassed += got;
	return got > 0 ? got : transfer_failure(upstream, err);
}

ssize_t upstream_read(struct upstream *upstream, char *data, size_t size, struct error *err)
{
	struct buffer *held = &upstream->reply.body;

	upstream->output = data;
	upstream->output_size = size;
	upstream->output_used = 0;
	buffer_consume(held, fill_output(upstream, held->data, held->size));
	if (held->size == 0)
		resume(upstream);
	if (!has_output(upstream) && may_bypass(upstream))
		return read_socket(upstream, data, size, err);

	int result = run_until(upstream, has_output, err);
	upstream->output_size = upstream->output_used;
	if (result < 0)
		return -1;
	return has_output(upstream) || upstream->result == CURLE_OK ? (ssize_t)upstream->output_used
	                                                            : transfer_failure(upstream, err);
}

bool upstream_is_complete(const struct upstream *upstream)
{
	return upstream->done && upstream->result == CURLE_OK;
}

/* To libcurl, "Name;" is an empty header, and "Name:" leaves out one that it would add. */
static struct curl_slist *header_lines(const struct strings *headers)
{
	struct curl_slist *lines = libcurl()->slist_append(libcurl()->slist_append(NULL, "Accept:"), "Expect:");

	for (size_t i = 0; i < headers->count; i += 2) {
		const char *name = headers->items[i], *value = headers->items[i + 1];
		auto_free char *line = *value ? xasprintf("%s: %s", name, value) : xasprintf("%s;", name);

		lines = libcurl()->slist_append(lines, line);
	}
	return lines;
}

static void describe_request(struct upstream *upstream, const struct upstream_request *request)
{
	CURL *easy = upstream->easy;

	upstream->headers = header_lines(request->headers);
	curl_easy_setopt(easy, CURLOPT_HTTPHEADER, upstream->headers);
	curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(easy, CURLOPT_REQUEST_TARGET, request->target);
	curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
	if (text_equal(request->method, "HEAD")) {
		curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
	} else if (request->has_body) {
		curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
		curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->body_size);
	}
}

static void attach_callbacks(struct upstream *upstream)
{
	CURL *easy = upstream->easy;

	curl_easy_setopt(easy, CURLOPT_URL, "http://127.0.0.1/");
	curl_easy_setopt(easy, CURLOPT_PROXY, "");
	curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_stand_in);
	curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, upstream);
	curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, swap_sockets);
	curl_easy_setopt(easy, CURLOPT_PREREQDATA, upstream);
	curl_easy_setopt(easy, CURLOPT_READFUNCTION, give_input);
	curl_easy_setopt(easy, CURLOPT_READDATA, upstream);
	curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header);
	curl_easy_setopt(easy, CURLOPT_HEADERDATA, upstream);
	curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body);
	curl_easy_setopt(easy, CURLOPT_WRITEDATA, upstream);
	curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, upstream->failure);
	curl_easy_setopt(easy, CURLOPT_HTTP_CONTENT_DECODING, 0L);
	curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, PIECE_SIZE);
	curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
}

static void start_libcurl(void)
{
	libcurl()->global_init(CURL_GLOBAL_DEFAULT);
}

static int set_up(struct upstream *upstream, const struct upstream_request *request, struct error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	upstream->hang_up = epoll_create1(EPOLL_CLOEXEC);
	if (upstream->hang_up < 0 || epoll_ctl(upstream->hang_up, EPOLL_CTL_ADD, request->client,
	                                       &(struct epoll_event){.events = EPOLLRDHUP}) < 0)
		return error_errno(err, "watch the client's connection");
	pthread_once(&once, start_libcurl);
	upstream->multi = libcurl()->multi_init();
	upstream->easy = libcurl()->easy_init();
	if (!upstream->multi || !upstream->easy)
		return error_set(err, ERROR_EXHAUSTED, "libcurl could not start; too many files may be open");
	attach_callbacks(upstream);
	describe_request(upstream, request);
	if (libcurl()->multi_add_handle(upstream->multi, upstream->easy) != CURLM_OK)
		return error_set(err, ERROR_INTERNAL, "libcurl refused a transfer");
	return 0;
}

struct upstream *upstream_open(const struct upstream_request *request, struct error *err)
{
	struct upstream *upstream = xnew(struct upstream);

	upstream->socket = request->socket;
	upstream->stand_in = -1;
	upstream->has_input = request->body_size != 0;
	upstream->input_left = text_equal(request->method, "HEAD") ? 0 : request->body_size;
	if (set_up(upstream, request, err) == 0)
		return upstream;
	upstream_close(upstream);
	return NULL;
}

void upstream_close(struct upstream *upstream)
{
	libcurl()->multi_remove_handle(upstream->multi, upstream->easy);
	libcurl()->easy_cleanup(upstream->easy);
	libcurl()->multi_cleanup(upstream->multi);
	libcurl()->slist_free_all(upstream->headers);
	close_fd(&upstream->hang_up);
	strings_free(&upstream->reply.headers);
	buffer_free(&upstream->reply.body);
	free(upstream);
}
