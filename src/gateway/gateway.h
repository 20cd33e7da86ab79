/*
 * The gateway: every connection and DNS query that leaves a sandbox arrives here, is judged, and is carried
 * out from the host.
 *
 * One thread waits on the listeners of all sandboxes, and each connection or lookup gets a thread of its own,
 * so an idle sandbox costs no thread and a slow peer holds up nobody else. Every function may be called from
 * any thread.
 */
#pragma once

#include "gateway/policy.h"
#include "wire/network.h"

struct credential;
struct destination;
struct gateway;
struct uplink; /* one sandbox's attachment to the gateway */

struct gateway_config {
	struct network_flags flags;
	/* A client started this server for its own user, who may open more than the flags do. */
	bool personal;
};

/* Reads the host's CAs, mirrors and proxies, so call it before giving up root. It starts no thread. */
struct gateway *gateway_open(const struct gateway_config *config, struct error *err);
/* Every uplink must have been detached. */
void gateway_close(struct gateway *gateway);

/* Takes the authority that signs for hosts with header rules, and has sandboxes trust it. Call it before any starts. */
void gateway_set_authority(struct gateway *gateway, struct credential *authority);

/* Returns the value of a tenant's secret, for the caller to free. */
struct secret_finder {
	char *(*find)(void *context, const char *tenant, const char *reference, struct error *err);
	void *context;
};

/* By the time it returns, the finder that it replaces is no longer in use. */
void gateway_set_secrets(struct gateway *gateway, struct secret_finder finder);

/* Refuses a new sandbox's policy if it opens more than this caller may. `local` means on the Unix socket. */
int gateway_admit(const struct gateway *gateway, const struct policy *policy, bool local, struct error *err);

/* A file that a sandbox needs in order to use the network. Anyone may read it. */
struct gateway_file {
	const char *path;
	struct buffer content;
};

/* What every sandbox is given; the same for the gateway's life. The files end with one whose path is NULL. */
const struct gateway_file *gateway_files(const struct gateway *gateway);
/* The same as PATH=TEXT. */
void gateway_list_files(const struct gateway *gateway, struct strings *files);
const struct strings *gateway_variables(const struct gateway *gateway);
/* Adds those that make Node and Python trust the gateway's authority. They slow a start, so not every sandbox has them.
 */
void gateway_add_trust_variables(struct strings *variables);

/*
 * Takes a line for a sandbox's log, and an object of strings, both borrowed. A refusal comes before the sandbox
 * learns of it. It is called under the uplink's lock: it must be quick, and take no lock that is held around
 * uplink_update() or uplink_detach().
 */
typedef void uplink_log_function(void *context, bool denied, const char *line, json_t *fields);

/* Starts serving a sandbox. Takes over the listeners, even if it fails, and copies the policy and the tenant. */
struct uplink *gateway_attach(struct gateway *gateway, struct network_listeners *listeners, const struct policy *policy,
                              const char *tenant, uplink_log_function *log, void *context, struct error *err);
/* By the time it returns, the connections that the new policy forbids are cut. */
void uplink_update(struct uplink *uplink, const struct policy *policy);
/* Cuts every connection and frees the uplink, without waiting. Its log is not called afterwards. */
void uplink_detach(struct uplink *uplink);

/* For the server's own dials: fails unless the operator's flags would let a sandbox dial this too. */
int gateway_check_dial(const struct gateway *gateway, const char *name, const struct sockaddr *address,
                       struct error *err);
/* The URL of the host's proxy, with any login, if https to that place goes through it; else NULL. */
const char *gateway_proxy_for(const struct gateway *gateway, const struct destination *place);
/* The same check for a place that the proxy is to dial: by the addresses that its name has here, or else by the name.
 */
int gateway_check_tunnel(const struct gateway *gateway, const struct destination *place, struct error *err);
/* The certificates of the authorities that the host trusts, as PEM; or NULL. */
const struct buffer *gateway_authorities(const struct gateway *gateway);
