#include "template/fetch.h"

#include <inttypes.h>

#include "base/libcurl.h"
#include "base/text.h"
#include "gateway/gateway.h"

#define REDIRECTS_MAX 10
#define CONNECT_TIME_MAX_S 30L
#define STALL_TIME_MAX_S 60L

struct fetcher {
	struct fetch_config config;
	CURL *curl;
};

/* One request of a chain of redirects. */
struct hop {
	struct fetcher *fetcher;
	const struct fetch_request *request;
	struct fetch_reply *reply;
	const char *url;
	struct destination place;
	bool is_home;    /* it goes to the server that the request names */
	bool is_checked; /* whatever it dials is fine */
	bool was_sent;
	int64_t received;
	struct error failure; /* of a callback */
};

struct fetcher *fetcher_open(const struct fetch_config *config, struct error *err)
{
	CURL *curl = libcurl()->easy_init();

	if (!curl) {
		error_fill(err, ERROR_EXHAUSTED, "libcurl cannot start a request");
		return NULL;
	}
	struct fetcher *fetcher = xnew(struct fetcher);
	*fetcher = (struct fetcher){*config, curl};
	return fetcher;
}

void fetcher_close(struct fetcher *fetcher)
{
	libcurl()->easy_cleanup(fetcher->curl);
	free(fetcher);
}

void fetch_reply_free(struct fetch_reply *reply)
{
	buffer_free(&reply->body);
	free(reply->challenge);
	*reply = (struct fetch_reply){0};
}

static bool is_https(const char *url)
{
	return text_after(url, "https://");
}

int fetch_parse_url(const char *url, struct destination *place, struct error *err)
{
	CLEANUP(libcurl_free_urlp) CURLU *parsed = libcurl()->url();
	CLEANUP(libcurl_free_textp) char *host = NULL;
	CLEANUP(libcurl_free_textp) char *port = NULL;

	if ((is_https(url) || text_after(url, "http://")) &&
	    libcurl()->url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
	    libcurl()->url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
	    libcurl()->url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK) {
		auto_free char *both = xasprintf("%s:%s", host, port);

		if (destination_parse(both, strlen(both), 0, place))
			return 0;
	}
	return error_set(err, ERROR_INVALID, "\"%.*s\" is not an http or https URL", (int)MIN(strcspn(url, "?"), 200),
	                 url);
}

bool fetch_is_loopback(const struct destination *place)
{
	return place->has_address ? place->class == ADDRESS_LOOPBACK : text_equal(place->name.text, "localhost");
}

static bool is_same_place(const struct destination *a, const struct destination *b)
{
	return a->port == b->port && destination_same_host(a, b);
}

/* It sees the very address that is dialled, so a name cannot pass as one and then resolve to another. */
static curl_socket_t open_socket(void *state, curlsocktype purpose, struct curl_sockaddr *address)
{
	struct hop *hop = state;
	struct host_name host = destination_host(&hop->place);

	if (!hop->is_checked &&
	    gateway_check_dial(hop->fetcher->config.gateway, host.text, &address->addr, &hop->failure) < 0)
		return CURL_SOCKET_BAD;
	hop->failure.kind = ERROR_NONE;
	return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static int take_body(struct hop *hop, const char *data, size_t size, struct error *err)
{
	const struct fetch_request *request = hop->request;
	struct fetch_reply *reply = hop->reply;
	int64_t offset = hop->received;

	curl_easy_getinfo(hop->fetcher->curl, CURLINFO_RESPONSE_CODE, &reply->status);
	hop->received += (int64_t)size;
	if (request->sink && (reply->status == 200 || reply->status == 206))
		return request->sink(request->state, offset + (reply->status == 206 ? request->offset : 0), data, size,
		                     err);
	if (reply->body.size + size > FETCH_BODY_MAX)
		return error_set(err, ERROR_TOO_LARGE, "%s sent a reply of more than %zu bytes",
		                 destination_host(&hop->place).text, FETCH_BODY_MAX);
	buffer_add(&reply->body, data, size);
	return 0;
}

static size_t on_body(char *data, size_t one, size_t size, void *state)
{
	struct hop *hop = state;

	return take_body(hop, data, size, &hop->failure) < 0 ? 0 : size;
}

/* Of several challenges, a token's is the best. */
static size_t on_header(char *data, size_t one, size_t size, void *state)
{
	static const char name[] = "WWW-Authenticate:";
	struct hop *hop = state;
	auto_free char *line = xstrndup(data, size);
	char **challenge = &hop->reply->challenge;

	if (hop->is_home && strncasecmp(line, name, strlen(name)) == 0 &&
	    (!*challenge || strcasestr(line, "Bearer "))) {
		free(*challenge);
		*challenge = xstrdup(text_trim(line + strlen(name)));
	}
	return size;
}

static int on_progress(void *state, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
	const struct hop *hop = state;

	return *hop->fetcher->config.cancelled;
}

/* The host's proxy makes the connection, so what it will dial is judged beforehand. */
static int choose_route(struct hop *hop, struct error *err)
{
	const struct fetch_config *config = &hop->fetcher->config;
	const char *proxy = is_https(hop->url) ? gateway_proxy_for(config->gateway, &hop->place) : NULL;

	hop->is_checked = config->opened && is_same_place(config->opened, &hop->place);
	if (proxy && !hop->is_checked && gateway_check_tunnel(config->gateway, &hop->place, err) < 0)
		return -1;
	hop->is_checked |= proxy != NULL;
	curl_easy_setopt(hop->fetcher->curl, CURLOPT_PROXY, proxy ? proxy : "");
	return 0;
}

static void add_header(struct curl_slist **headers, const char *name, const char *value)
{
	auto_free char *line = value ? xasprintf("%s: %s", name, value) : NULL;

	if (line)
		*headers = libcurl()->slist_append(*headers, line);
}

static void set_options(struct hop *hop, struct curl_slist **headers)
{
	const struct fetch_request *request = hop->request;
	auto_free char *range = request->offset > 0 ? xasprintf("bytes=%" PRId64 "-", request->offset) : NULL;
	CURL *curl = hop->fetcher->curl;

	add_header(headers, "Accept", request->accept);
	add_header(headers, "Authorization", hop->is_home ? request->authorization : NULL);
	add_header(headers, "Range", range);
	curl_easy_setopt(curl, CURLOPT_URL, hop->url);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, *headers);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "cubby/" CUBBY_VERSION);
	if (request->form)
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->form);
	if (hop->fetcher->config.ca_file)
		curl_easy_setopt(curl, CURLOPT_CAINFO, hop->fetcher->config.ca_file);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)(256 * KIB));
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIME_MAX_S);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 100L);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_TIME_MAX_S);
	curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
	curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, hop);
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, hop);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, hop);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, hop);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

static int explain(struct hop *hop, CURLcode outcome, const char *detail, struct error *err)
{
	enum error_kind kind = ERROR_UNAVAILABLE;
	const char *remedy = "";

	if (hop->failure.kind != ERROR_NONE) {
		*err = hop->failure;
		return -1;
	}
	switch (outcome) {
	case CURLE_ABORTED_BY_CALLBACK:
		return error_set(err, ERROR_CANCELLED, "it was cancelled");
	case CURLE_PEER_FAILED_VERIFICATION:
		remedy = "; SSL_CERT_FILE can give the server another authority";
		break;
	case CURLE_SSL_CONNECT_ERROR:
		hop->reply->no_tls = hop->is_home;
		break;
	case CURLE_OPERATION_TIMEDOUT:
		kind = hop->was_sent ? ERROR_DISCONNECTED : ERROR_UNAVAILABLE;
		break;
	case CURLE_GOT_NOTHING:
	case CURLE_HTTP2:
	case CURLE_HTTP2_STREAM:
	case CURLE_PARTIAL_FILE:
	case CURLE_RECV_ERROR:
	case CURLE_SEND_ERROR:
		kind = ERROR_DISCONNECTED;
		break;
	default:
		break;
	}
	return error_set(err, kind, "%s: %s%s", destination_host(&hop->place).text,
	                 *detail ? detail : libcurl()->easy_strerror(outcome), remedy);
}

/* Sets *next to where a redirect leads. */
static int perform(struct hop *hop, char **next, struct error *err)
{
	CLEANUP(libcurl_free_listp) struct curl_slist *headers = NULL;
	CURL *curl = hop->fetcher->curl;
	char detail[CURL_ERROR_SIZE] = "";
	const char *location = NULL;
	curl_off_t retry_after = 0;
	long sent = 0;

	if (choose_route(hop, err) < 0)
		return -1;
	set_options(hop, &headers);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);

	CURLcode outcome = libcurl()->easy_perform(curl);
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &hop->reply->status);
	curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
	curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &location);
	curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent);
	hop->was_sent = sent > 0;
	hop->reply->retry_after_s = retry_after;
	*next = hop->request->form ? NULL : xstrdup_or_null(location);
	libcurl()->easy_reset(curl);
	return outcome == CURLE_OK ? 0 : explain(hop, outcome, detail, err);
}

int fetch(struct fetcher *fetcher, const struct fetch_request *request, struct fetch_reply *reply, struct error *err)
{
	auto_free char *url = xstrdup(request->url);
	struct destination home;

	if (fetch_parse_url(url, &home, err) < 0)
		return -1;
	for (int redirects = 0; redirects <= REDIRECTS_MAX; redirects++) {
		struct hop hop = {fetcher, request, reply, url};
		auto_free char *next = NULL;

		fetch_reply_free(reply);
		if (fetch_parse_url(url, &hop.place, err) < 0)
			return error_wrap(err, "follow a redirect");
		hop.is_home = is_same_place(&home, &hop.place);
		if (perform(&hop, &next, err) < 0)
			return -1;
		if (!next)
			return 0;
		if (is_https(url) && !is_https(next))
			return error_set(err, ERROR_DENIED, "%s redirects from https to a URL without it",
			                 destination_host(&hop.place).text);
		free(url);
		url = take_ptr(next);
	}
	return error_set(err, ERROR_UNAVAILABLE, "%s redirects more than %d times", destination_host(&home).text,
	                 REDIRECTS_MAX);
}
