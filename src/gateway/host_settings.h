/*
 * How this machine reaches packages: its mirrors, proxies and CAs, read once from its variables and from pip's,
 * npm's and apt's files. Sandboxes are given the same addresses, with no user, password, token or key.
 */
#pragma once

#include "base/strings.h"
#include "gateway/destination.h"
#include "gateway/gateway.h"
#include "wire/settings_files.h"

#define SERVICES_MAX 64
#define CA_BUNDLE_PATH settings_paths[SETTINGS_ALL_AUTHORITIES]

/* A mirror or proxy. It is open by this host and port, wherever it is. */
struct service {
	struct destination place; /* as a sandbox names it */
	bool is_proxy;
	bool is_default; /* nobody configured it, so it is open only on the local network */
};

struct host_settings {
	struct service services[SERVICES_MAX];
	size_t service_count;
	char *tunnel_proxy;      /* the URL of the proxy for https, as the host names it; or NULL */
	char *own_proxy;         /* the same with its login, for the server's own requests alone */
	struct strings no_proxy; /* domains that are reached without it */

	struct gateway_file files[SETTINGS_FILE_COUNT + 1];
	struct strings variables;
};

/* What cannot be understood is left out, with a warning. */
void host_settings_read(struct host_settings *settings);
/* Has sandboxes trust one more PEM certificate. */
void host_settings_add_authority(struct host_settings *settings, const char *certificate);
void host_settings_free(struct host_settings *settings);

const struct service *host_settings_find_service(const struct host_settings *settings,
                                                 const struct destination *destination);
/* Whether the host would reach this name, or an address if it is empty, through its proxy. */
bool host_settings_use_proxy(const struct host_settings *settings, const char *name);
