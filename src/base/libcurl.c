#include "base/libcurl.h"

#include <stdarg.h>
#include <stdatomic.h>

#include "base/library.h"
#include "base/log.h"

#define ROW(name) {"curl_" #name, (void **)&loaded.name},

static struct libcurl loaded;

static int load(struct error *err)
{
	static const struct library_function functions[] = {LIBCURL_FUNCTIONS(ROW)};
	static struct library library = {"libcurl", LIBCURL_FILE, functions, ARRAY_SIZE(functions)};

	return library_load(&library, err);
}

const struct libcurl *libcurl(void)
{
	static atomic_bool is_loaded;
	struct error err;

	if (!is_loaded && load(&err) < 0) {
		log_error("%s", err.message);
		_exit(EXIT_FAILURE);
	}
	is_loaded = true;
	return &loaded;
}

/* An option's number tells the type of its value. */
CURLcode(curl_easy_setopt)(CURL *curl, CURLoption option, ...)
{
	va_list value;
	CURLcode result;

	va_start(value, option);
	if (option < CURLOPTTYPE_OBJECTPOINT) /* NOLINTNEXTLINE(bugprone-branch-clone): it overlooks the types */
		result = libcurl()->easy_setopt(curl, option, va_arg(value, long));
	else if (option >= CURLOPTTYPE_OFF_T && option < CURLOPTTYPE_BLOB)
		result = libcurl()->easy_setopt(curl, option, va_arg(value, curl_off_t));
	else
		result = libcurl()->easy_setopt(curl, option, va_arg(value, void *));
	va_end(value);
	return result;
}

CURLcode(curl_easy_getinfo)(CURL *curl, CURLINFO info, ...)
{
	va_list place;

	va_start(place, info);

	CURLcode result = libcurl()->easy_getinfo(curl, info, va_arg(place, void *));
	va_end(place);
	return result;
}
