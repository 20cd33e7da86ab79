#include "gateway/host_settings.h"

#include <assert.h>
#include <ctype.h>

#include "base/embedded.h"
#include "base/libcurl.h"
#include "base/log.h"
#include "base/text.h"
#include "gateway/host_config.h"
#include "gateway/trust.h"

#define PRIVATE_CA_PATH settings_paths[SETTINGS_PRIVATE_AUTHORITIES]
#define SANDBOX_OWN_HOSTS "localhost,127.0.0.1,::1," NETWORK_HOST_NAME

extern const struct embedded_file gateway_defaults[];

enum service_kind {
	MIRROR,
	PROXY,
};

static struct buffer *add_file(struct host_settings *settings, enum settings_file which)
{
	struct gateway_file *file = settings->files;

	while (file->path)
		file++;
	assert(file < settings->files + SETTINGS_FILE_COUNT);
	file->path = settings_paths[which];
	return &file->content;
}

/* NULL if the URL has no such part. */
static char *url_part(CURLU *url, CURLUPart which)
{
	char *part = NULL;

	libcurl()->url_get(url, which, &part, which == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
	char *copy = xstrdup_or_null(part);
	libcurl()->free(part);
	return copy;
}

/* Parses a URL and drops every part that may hold a credential. */
static CURLU *parse_bare_url(const char *text, enum service_kind kind)
{
	static const CURLUPart secret_parts[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY,
	                                         CURLUPART_FRAGMENT};
	auto_free char *whole = xasprintf("%s%s", kind == PROXY && !strstr(text, "://") ? "http://" : "", text);
	const char *host = text_after(whole, "http://");

	if (!host && kind == MIRROR)
		host = text_after(whole, "https://");
	/* An "@" after the host means a password with a slash in it, which would pass for a path. */
	if (!host || strchr(host + strcspn(host, "/?#"), '@'))
		return NULL;

	CLEANUP(libcurl_free_urlp) CURLU *url = libcurl()->url();
	if (!url || libcurl()->url_set(url, CURLUPART_URL, whole, 0) != CURLUE_OK)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(secret_parts); i++)
		libcurl()->url_set(url, secret_parts[i], NULL, 0);
	return take_ptr(url);
}

static bool find_place(CURLU *url, struct destination *place)
{
	auto_free char *host = url_part(url, CURLUPART_HOST);
	auto_free char *port = url_part(url, CURLUPART_PORT);
	auto_free char *both = host && port ? xasprintf("%s:%s", host, port) : NULL;

	return both && destination_parse(both, strlen(both), 0, place);
}

/* Opens a mirror or proxy to sandboxes, and returns the URL by which they reach it. `text` may be NULL. */
static char *offer(struct host_settings *settings, const char *text, enum service_kind kind, const char *origin)
{
	struct service service = {.is_proxy = kind == PROXY};

	if (text_is_empty(text))
		return NULL;
	CLEANUP(libcurl_free_urlp) CURLU *url = parse_bare_url(text, kind);
	if (!url || !find_place(url, &service.place) || settings->service_count == SERVICES_MAX) {
		log_warn("sandboxes do not get the host's %s: it is not a plain %s URL", origin,
		         kind == PROXY ? "http" : "http or https");
		return NULL;
	}

	struct destination *place = &service.place;
	if (place->has_address ? place->class == ADDRESS_LOOPBACK : text_equal(place->name.text, "localhost")) {
		*place = (struct destination){.name = {NETWORK_HOST_NAME}, .port = place->port};
		libcurl()->url_set(url, CURLUPART_HOST, NETWORK_HOST_NAME, 0);
	}
	settings->services[settings->service_count++] = service;
	return url_part(url, CURLUPART_URL);
}

/* The same for a list of mirrors, between spaces. */
static char *offer_mirrors(struct host_settings *settings, const char *text, const char *origin)
{
	auto_strings urls = {0};
	auto_strings offered = {0};

	strings_split(&urls, text ? text : "", " \t\n");
	for (size_t i = 0; i < urls.count; i++) {
		char *url = offer(settings, urls.items[i], MIRROR, origin);

		if (url)
			strings_add_owned(&offered, url);
	}
	return offered.count > 0 ? strings_join(&offered, " ") : NULL;
}

static void add_setting(struct buffer *file, const char *key, const char *value)
{
	if (value && !strpbrk(value, "\r\n"))
		buffer_printf(file, "%s = %s\n", key, value);
}

static void share_pip(struct host_settings *settings, const struct strings *pip)
{
	struct buffer *file = add_file(settings, SETTINGS_PIP);
	auto_free char *index = offer_mirrors(settings, variables_get(pip, "index-url"), "pip index");
	auto_free char *extras = offer_mirrors(settings, variables_get(pip, "extra-index-url"), "extra pip index");
	auto_free char *proxy = offer(settings, variables_get(pip, "proxy"), PROXY, "pip proxy");
	const char *trusted = variables_get(pip, "trusted-host");
	/* pip trusts the host's loopback under its usual name, so it may under this one. */
	auto_free char *all_trusted =
		xasprintf("%s %s", NETWORK_HOST_NAME, trusted && !strchr(trusted, '@') ? trusted : "");

	buffer_add_text(file, embedded_find(gateway_defaults, "pip.conf")->data);
	add_setting(file, "index-url", index);
	add_setting(file, "extra-index-url", extras);
	add_setting(file, "proxy", proxy);
	add_setting(file, "trusted-host", text_trim(all_trusted));
	if (index)
		variables_set(&settings->variables, "UV_DEFAULT_INDEX", index);
}

static void share_npm(struct host_settings *settings, const struct strings *npm)
{
	struct buffer *file = add_file(settings, SETTINGS_NPM);

	buffer_add_text(file, embedded_find(gateway_defaults, "npmrc")->data);
	for (size_t i = 0; i < npm->count; i++) {
		auto_free char *key = xstrndup(npm->items[i], strcspn(npm->items[i], "="));
		const char *value = variables_get(npm, key);
		auto_free char *url = NULL;

		if (text_equal(key, "registry") || (*key == '@' && text_ends_with(key, ":registry")))
			url = offer(settings, value, MIRROR, "npm registry");
		else if ((text_equal(key, "proxy") || text_equal(key, "https-proxy")) && strstr(value, "://"))
			url = offer(settings, value, PROXY, "npm proxy");
		add_setting(file, key, url);
	}
	variables_set(&settings->variables, "NPM_CONFIG_GLOBALCONFIG", settings_paths[SETTINGS_NPM]);
	variables_set(&settings->variables, "NODE_PATH", "/usr/local/lib/node_modules");
}

/* An image's own sources stay, since it may be of another distribution. apt can use the list as "mirror+file:". */
static void share_apt(struct host_settings *settings)
{
	auto_strings mirrors = {0};
	auto_buffer list = {0};
	auto_free char *host_proxy = host_config_read_apt(&mirrors);
	auto_free char *proxy = offer(settings, host_proxy, PROXY, "apt proxy");

	for (size_t i = 0; i < mirrors.count; i++) {
		bool is_remote = text_after(mirrors.items[i], "http");
		auto_free char *url = is_remote ? offer(settings, mirrors.items[i], MIRROR, "apt mirror") : NULL;

		if (url)
			buffer_printf(&list, "%s\n", url);
	}
	if (list.size > 0)
		buffer_add_text(add_file(settings, SETTINGS_APT_MIRRORS), list.data);
	if (proxy)
		buffer_printf(add_file(settings, SETTINGS_APT_PROXY), "Acquire::http::Proxy \"%s\";\n", proxy);
}

/* A company's cache may take the place of these through DNS alone, with no setting on any host. */
static void offer_default_registries(struct host_settings *settings)
{
	static const struct destination places[] = {
		{.name = {"pypi.org"}, .port = 443},
		{.name = {"files.pythonhosted.org"}, .port = 443},
		{.name = {"registry.npmjs.org"}, .port = 443},
		{.name = {"deb.debian.org"}, .port = 80},
	};

	for (size_t i = 0; i < ARRAY_SIZE(places) && settings->service_count < SERVICES_MAX; i++)
		settings->services[settings->service_count++] = (struct service){places[i], .is_default = true};
}

static char *upper_case(const char *text)
{
	char *upper = xstrdup(text);

	for (char *at = upper; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	return upper;
}

static const char *get_in_either_case(const char *name)
{
	auto_free char *upper = upper_case(name);

	return text_is_empty(getenv(name)) ? getenv(upper) : getenv(name);
}

static void set_in_both_cases(struct strings *variables, const char *name, const char *value)
{
	auto_free char *upper = upper_case(name);

	variables_set(variables, name, value);
	variables_set(variables, upper, value);
}

static bool share_proxy_variable(struct host_settings *settings, const char *name)
{
	auto_free char *url = offer(settings, get_in_either_case(name), PROXY, name);

	if (url)
		set_in_both_cases(&settings->variables, name, url);
	return url;
}

static void share_proxy(struct host_settings *settings)
{
	const char *exceptions = get_in_either_case("no_proxy");
	bool for_http = share_proxy_variable(settings, "http_proxy");
	bool for_https = share_proxy_variable(settings, "https_proxy");

	if (!for_http && !for_https)
		return;
	strings_split(&settings->no_proxy, SANDBOX_OWN_HOSTS, ",");
	strings_split(&settings->no_proxy, exceptions ? exceptions : "", ", ");
	auto_free char *no_proxy = strings_join(&settings->no_proxy, ",");
	set_in_both_cases(&settings->variables, "no_proxy", text_equal(exceptions, "*") ? "*" : no_proxy);

	if (for_https) {
		CLEANUP(libcurl_free_urlp) CURLU *url = parse_bare_url(get_in_either_case("https_proxy"), PROXY);

		settings->tunnel_proxy = url_part(url, CURLUPART_URL);
		settings->own_proxy = xstrdup(get_in_either_case("https_proxy"));
	}
}

/* These are for the programs that bring their own copy of Mozilla's list. */
void gateway_add_trust_variables(struct strings *variables)
{
	variables_set(variables, "NODE_EXTRA_CA_CERTS", PRIVATE_CA_PATH);
	variables_set(variables, "REQUESTS_CA_BUNDLE", CA_BUNDLE_PATH);
	variables_set(variables, "SSL_CERT_FILE", CA_BUNDLE_PATH);
}

static void share_trust(struct host_settings *settings, const struct strings *pip, const struct strings *npm)
{
	auto_strings paths = {0};
	auto_buffer all = {0};
	auto_buffer private = {0};

	if (variables_get(pip, "cert"))
		strings_add(&paths, variables_get(pip, "cert"));
	if (variables_get(npm, "cafile"))
		strings_add(&paths, variables_get(npm, "cafile"));
	trust_collect(&paths, &all, &private);

	if (all.size > 0)
		buffer_add_text(add_file(settings, SETTINGS_ALL_AUTHORITIES), all.data);
	buffer_add_text(add_file(settings, SETTINGS_PRIVATE_AUTHORITIES), buffer_text(&private));
	if (private.size > 0)
		gateway_add_trust_variables(&settings->variables);
}

void host_settings_add_authority(struct host_settings *settings, const char *certificate)
{
	for (struct gateway_file *file = settings->files; file->path; file++)
		if (text_equal(file->path, CA_BUNDLE_PATH) || text_equal(file->path, PRIVATE_CA_PATH))
			buffer_add_text(&file->content, certificate);
}

void host_settings_read(struct host_settings *settings)
{
	auto_strings pip = {0};
	auto_strings npm = {0};

	host_config_read_pip(&pip);
	host_config_read_npm(&npm);
	buffer_printf(add_file(settings, SETTINGS_RESOLVER), "nameserver %s\n", NETWORK_RESOLVER_ADDRESS);
	share_proxy(settings);
	share_pip(settings, &pip);
	share_npm(settings, &npm);
	share_apt(settings);
	offer_default_registries(settings);
	share_trust(settings, &pip, &npm);
}

void host_settings_free(struct host_settings *settings)
{
	for (struct gateway_file *file = settings->files; file->path; file++)
		buffer_free(&file->content);
	strings_free(&settings->variables);
	strings_free(&settings->no_proxy);
	free(settings->tunnel_proxy);
	free(settings->own_proxy);
}

const struct service *host_settings_find_service(const struct host_settings *settings,
                                                 const struct destination *destination)
{
	const struct service *found = NULL;

	/* What is both a mirror and a proxy, as apt's caches are, must be watched as a proxy. */
	for (const struct service *each = settings->services; each < settings->services + settings->service_count;
	     each++)
		if (each->place.port == destination->port && destination_same_host(&each->place, destination) &&
		    (!found || each->is_proxy))
			found = each;
	return found;
}

bool host_settings_use_proxy(const struct host_settings *settings, const char *name)
{
	for (size_t i = 0; i < settings->no_proxy.count; i++) {
		const char *entry = settings->no_proxy.items[i];
		const char *plain = entry + strspn(entry, "*.");
		struct host_name domain;

		if (text_equal(entry, "*") ||
		    (host_name_parse(plain, strlen(plain), &domain) && host_name_is_within(name, domain.text)))
			return false;
	}
	return settings->tunnel_proxy;
}
