/* A sandbox's network policy, and its link to the gateway. */
#include "sandbox/private.h"

static void log_traffic(void *box, bool denied, const char *line, json_t *fields)
{
	sandbox_log_fields(box, denied ? LOG_LEVEL_WARN : LOG_LEVEL_INFO, "network", line, json_incref(fields));
}

int network_attach(struct sandbox *box, struct monitor_handles *handles, struct error *err)
{
	struct network_listeners listeners = {
		.tcp = take_fd(&handles->listeners[0]),
		.dns = take_fd(&handles->listeners[1]),
	};

	box->uplink = gateway_attach(box->manager->config.gateway, &listeners, &box->policy, box->tenant, log_traffic,
	                             box, err);
	return box->uplink ? 0 : -1;
}

void network_detach(struct sandbox *box)
{
	uplink_detach(take_ptr(box->uplink));
}

void network_share_files(struct manager *manager)
{
	auto_strings files = {0};

	gateway_list_files(manager->config.gateway, &files);
	monitor_link_set_files(manager->config.monitor, &files);
}

void network_add_to_identity(const struct sandbox *box, struct guest_identity *identity)
{
	const struct gateway *gateway = box->manager->config.gateway;
	const struct gateway_file *file = gateway_files(gateway);

	variables_merge(&identity->variables, gateway_variables(gateway));
	if (box->policy.header_rules)
		gateway_add_trust_variables(&identity->variables);
	/* The host layer has them, and nothing lies over it yet. */
	if (settings_are_bare_host(&box->record.settings) && !box->status.boot_count)
		return;
	/* Optional, so that a sandbox with a full disk still starts from its files. */
	for (; file->path && identity->file_count < GUEST_FILES_MAX; file++)
		identity->files[identity->file_count++] =
			(struct guest_file){file->path, buffer_text(&file->content), file->content.size, 0644,
		                            box->status.boot_count ? GUEST_FILE_OPTIONAL : 0};
}

const struct policy *sandbox_policy(const struct sandbox *box)
{
	return &box->policy;
}

void sandbox_describe_network(struct sandbox *box, json_t *detail)
{
	lock_scope(&box->lock);
	policy_add_to_detail(&box->policy, detail);
}

static int store_update(struct sandbox *box, const json_t *body, struct error *err)
{
	auto_policy updated = {0};

	policy_copy(&updated, &box->policy);
	if (policy_update(&updated, body, err) < 0)
		return -1;
	auto_json *stored = policy_to_request(&updated);
	return store_set_network(box->manager->store, sandbox_id(box), stored, err);
}

/* In place, because others read the lasting members without a lock. */
static int apply_update(struct sandbox *box, const json_t *body, struct error *err)
{
	lock_scope(&box->lock);
	return policy_update(&box->policy, body, err);
}

int sandbox_update_network(struct sandbox *box, const json_t *body, struct error *err)
{
	lock_scope(&box->change);
	if (box->gone)
		return sandbox_not_found(sandbox_id(box), err);
	if (box->status.paused)
		return error_set(err, ERROR_CONFLICT, "sandbox %s is paused; connect to it first", sandbox_id(box));

	bool had_header_rules = box->policy.header_rules;
	if (store_update(box, body, err) < 0 || apply_update(box, body, err) < 0)
		return -1;
	if (box->uplink)
		uplink_update(box->uplink, &box->policy);
	sandbox_log(box, LOG_LEVEL_INFO, "network", "The network rules were replaced");
	return box->policy.header_rules && !had_header_rules ? run_refresh_variables(box, err) : 0;
}
