#include "gateway/dial.h"

#include <fcntl.h>
#include <netdb.h>
#include <poll.h>

#include "base/clock.h"
#include "base/libcurl.h"
#include "base/memory.h"

/* Half of the room, so that a long list of one family leaves some for the other. */
static void add_family(struct resolved *resolved, const struct addrinfo *list, bool ipv4)
{
	size_t limit = resolved->count + RESOLVED_MAX / 2;
	struct address address;

	for (; list && resolved->count < limit; list = list->ai_next)
		if (address_from_socket(list->ai_addr, &address, NULL) && address_is_ipv4(&address) == ipv4)
			resolved->addresses[resolved->count++] = address;
}

int dial_resolve(const char *name, struct resolved *resolved, struct error *err)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
	struct addrinfo *list;

	*resolved = (struct resolved){0};
	int code = getaddrinfo(name, NULL, &hints, &list);
	if (code != 0)
		return error_set(err, code == EAI_NONAME || code == EAI_NODATA ? ERROR_NOT_FOUND : ERROR_UNAVAILABLE,
		                 "look up the name: %s", gai_strerror(code));
	add_family(resolved, list, true);
	resolved->ipv4_count = resolved->count;
	add_family(resolved, list, false);
	freeaddrinfo(list);
	return 0;
}

/* Sets errno if it fails. */
static int await_connection(int fd, int client, int64_t deadline)
{
	struct pollfd waits[] = {{.fd = fd, .events = POLLOUT}, {.fd = client}};
	socklen_t size = sizeof(int);
	int errnum = 0;
	int ready;

	do
		ready = poll(waits, ARRAY_SIZE(waits), deadline_timeout(deadline));
	while (ready < 0 && errno == EINTR);
	if (ready < 0 || getsockopt(fd, SOL_SOCKET, SO_ERROR, &errnum, &size) < 0)
		return -1;
	if (ready == 0)
		errnum = ETIMEDOUT;
	if (waits[1].revents)
		errnum = ECANCELED;
	errno = errnum;
	return errnum ? -1 : 0;
}

int dial_address(const struct destination *destination, int client, int64_t deadline, struct error *err)
{
	union socket_address peer;
	socklen_t size = address_to_socket(&destination->address, destination->port, &peer);
	auto_close int fd = socket(peer.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 ||
	    (connect(fd, &peer.any, size) < 0 && (errno != EINPROGRESS || await_connection(fd, client, deadline) < 0)))
		return error_errno(err, "connect");
	return take_fd(&fd);
}

static int stop_if_reset(void *client, curl_off_t to_receive, curl_off_t received, curl_off_t to_send, curl_off_t sent)
{
	return poll(&(struct pollfd){.fd = *(int *)client}, 1, 0) > 0;
}

int dial_through_proxy(const char *proxy_url, const struct destination *destination, int client, int64_t deadline,
                       struct error *err)
{
	bool is_ipv6 = !*destination->name.text && !address_is_ipv4(&destination->address);
	auto_free char *url = xasprintf(is_ipv6 ? "http://[%s]:%u" : "http://%s:%u", destination_host(destination).text,
	                                destination->port);
	CLEANUP(libcurl_free_easyp) CURL *curl = libcurl()->easy_init();
	char detail[CURL_ERROR_SIZE] = "";
	curl_socket_t tunnel = CURL_SOCKET_BAD;

	if (!curl)
		return error_set(err, ERROR_INTERNAL, "libcurl could not start");
	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_PROXY, proxy_url);
	curl_easy_setopt(curl, CURLOPT_NOPROXY, "");
	curl_easy_setopt(curl, CURLOPT_HTTPPROXYTUNNEL, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)MAX(1, deadline_timeout(deadline)));
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, stop_if_reset);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &client);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);

	CURLcode code = libcurl()->easy_perform(curl);
	if (code == CURLE_OK)
		code = curl_easy_getinfo(curl, CURLINFO_ACTIVESOCKET, &tunnel);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
	if (code != CURLE_OK)
		return error_set(err, ERROR_UNAVAILABLE, "connect through the proxy: %s",
		                 *detail ? detail : libcurl()->easy_strerror(code));

	int fd = fcntl(tunnel, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? error_errno(err, "keep the proxy's tunnel") : fd;
}
