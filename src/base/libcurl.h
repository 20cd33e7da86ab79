/*
 * libcurl, loaded when first needed. With the libraries that it brings along, linking it would double the time until
 * `cubby mcp` lists its tools.
 *
 * curl_easy_setopt() and curl_easy_getinfo() are called by those names, as only then are their arguments checked.
 */
#pragma once

#include <curl/curl.h>

#include "base/memory.h"

/* Without "curl_". */
#define LIBCURL_FUNCTIONS(X)                                                                                           \
	X(easy_cleanup)                                                                                                \
	X(easy_getinfo)                                                                                                \
	X(easy_init)                                                                                                   \
	X(easy_pause)                                                                                                  \
	X(easy_perform)                                                                                                \
	X(easy_reset)                                                                                                  \
	X(easy_setopt)                                                                                                 \
	X(easy_strerror)                                                                                               \
	X(free)                                                                                                        \
	X(global_init)                                                                                                 \
	X(multi_add_handle)                                                                                            \
	X(multi_cleanup)                                                                                               \
	X(multi_info_read)                                                                                             \
	X(multi_init)                                                                                                  \
	X(multi_perform)                                                                                               \
	X(multi_poll)                                                                                                  \
	X(multi_remove_handle)                                                                                         \
	X(multi_strerror)                                                                                              \
	X(multi_wait)                                                                                                  \
	X(slist_append)                                                                                                \
	X(slist_free_all)                                                                                              \
	X(url)                                                                                                         \
	X(url_cleanup)                                                                                                 \
	X(url_get)                                                                                                     \
	X(url_set)

#define LIBCURL_MEMBER(name) typeof(curl_##name) *name; /* NOLINT(bugprone-macro-parentheses) */

struct libcurl {
	LIBCURL_FUNCTIONS(LIBCURL_MEMBER)
};

/* Ends the process if it cannot be loaded, as the lack of a linked library would have. */
const struct libcurl *libcurl(void);

static inline void libcurl_free_easy(CURL *easy)
{
	libcurl()->easy_cleanup(easy);
}
DEFINE_CLEANUP(CURL *, libcurl_free_easy)

static inline void libcurl_free_url(CURLU *url)
{
	libcurl()->url_cleanup(url);
}
DEFINE_CLEANUP(CURLU *, libcurl_free_url)

static inline void libcurl_free_list(struct curl_slist *list)
{
	libcurl()->slist_free_all(list);
}
DEFINE_CLEANUP(struct curl_slist *, libcurl_free_list)

static inline void libcurl_free_text(char *text)
{
	libcurl()->free(text);
}
DEFINE_CLEANUP(char *, libcurl_free_text)
