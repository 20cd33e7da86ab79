/*
 * Starts the server in three stages: what needs the rights of whoever started it, giving those up, and the threads.
 * Then it waits for signals. Sandboxes outlive it, however it ends.
 */
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "api/router.h"
#include "api/seats.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/libarchive.h"
#include "base/libcurl.h"
#include "base/log_format.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/deputy.h"
#include "cli/endpoints.h"
#include "cli/local_server.h"
#include "cli/mcp_routes.h"
#include "cli/rights.h"
#include "cli/state.h"
#include "gateway/gateway.h"
#include "store/libpq.h"
#include "store/store.h"
#include "template/builder.h"

/* Verifiers refuse a certificate for "*.localhost", as they would one for "*.com". */
#define DEFAULT_TLS_DOMAIN "cubby.localhost"
#define CERTIFICATE_RELOAD_INTERVAL (MINUTE_MS * 60 * 24)
#define DRAIN_POLL_NS 5000000
#define STOP_GRACE (5 * SECOND_MS)

struct server {
	int state;
	int port_file;
	int mark_file;
	char *key;
	char *public_url;
	struct rights rights;
	struct deputy deputy;
	struct endpoints endpoints;
	struct manager_config manager;
	struct mcp_routes mcp;
	struct api api;
	struct cluster *cluster;
	atomic_bool held;
	atomic_bool draining;
};

static int check_public_url(const char *url, struct error *err)
{
	const char *authority = text_after(url, "https://") ? text_after(url, "https://") : text_after(url, "http://");
	size_t length = authority ? strcspn(authority, "/?#@ ") : 0;

	if (length > 0 && (!authority[length] || text_equal(authority + length, "/")))
		return 0;
	return error_set(err, ERROR_INVALID, "--public-url takes http[s]://HOST[:PORT], with no path, not \"%s\"", url);
}

static int resolve_mountable(struct strings *folders, struct error *err)
{
	for (size_t i = 0; i < folders->count; i++) {
		char *real = realpath(folders->items[i], NULL);

		if (!real)
			return error_errno(err, "--allow-mount: find \"%s\"", folders->items[i]);
		free(folders->items[i]);
		folders->items[i] = real;
	}
	return 0;
}

static int settle(struct serve_settings *serve, struct error *err)
{
	static const char host_characters[] = "abcdefghijklmnopqrstuvwxyz0123456789-.:";

	if (text_equal(serve->log_format, "json"))
		log_set_formatter(log_format_json);
	else if (serve->log_format && !text_equal(serve->log_format, "text"))
		return error_set(err, ERROR_INVALID, "--log-format takes text or json, not \"%s\"", serve->log_format);
	if (serve->metrics_token && !*serve->metrics_token)
		return error_set(err, ERROR_INVALID, "--metrics-token is empty");
	if (!serve->tls_cert != !serve->tls_key)
		return error_set(err, ERROR_INVALID, "--tls-cert and --tls-key go together");
	if (serve->domain && serve->domain[strspn(serve->domain, host_characters)])
		return error_set(err, ERROR_INVALID, "--domain takes a host name in lower case, not \"%s\"",
		                 serve->domain);
	if (serve->public_url && check_public_url(serve->public_url, err) < 0)
		return -1;
	if (serve->no_auth && (serve->public_url || serve->on_demand))
		return error_set(err, ERROR_INVALID, "--no-auth cannot go with --public-url or --on-demand");
	serve->tls |= serve->tls_cert != NULL;
	if (serve->tls && !serve->domain && !serve->public_url)
		serve->domain = DEFAULT_TLS_DOMAIN;
	if (cluster_settle(&serve->cluster, &serve->manager, err) < 0)
		return -1;
	return resolve_mountable(&serve->allow_mount, err);
}

static int check_cluster_keys(const struct settings *settings, struct error *err)
{
	const struct serve_settings *serve = &settings->serve;

	if (serve->manager.database_url && (serve->no_auth || serve->on_demand))
		return error_set(err, ERROR_INVALID, "--database cannot go with --no-auth or --on-demand");
	if (serve->manager.database_url && !settings->api_key)
		return error_set(err, ERROR_INVALID, "--database needs CUBBY_API_KEY, the same on every node");
	return 0;
}

/* The key that a client happens to have does not replace a stored one; the one that an operator gives does. */
static int choose_key(struct server *server, const struct settings *settings, struct error *err)
{
	char made[API_KEY_SIZE];

	if (!settings->api_key || settings->serve.on_demand)
		server->key = state_read(server->state, STATE_KEY);
	if (!server->key) {
		api_key_generate(made);
		server->key = xstrdup(settings->api_key ? settings->api_key : made);
	}
	return state_write(server->state, STATE_KEY, server->key, err);
}

/* Each sandbox and each stream holds descriptors. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static int start_deputy(struct server *server, const struct settings *settings, struct error *err)
{
	/* A server that a client started for itself mounts any folder for that client. */
	const struct strings all_folders = {(char *[]){(char[]){"/"}, NULL}, 1};
	struct monitor_config monitor = {server->state, server->rights.uid};

	monitor.mountable = settings->serve.on_demand ? &all_folders : &settings->serve.allow_mount;
	if (settings_for_monitor(settings, &monitor, err) < 0 ||
	    deputy_start(&server->deputy, &settings->serve, &monitor, err) < 0)
		return -1;
	unlinkat(server->state, STATE_TRUST, 0);
	return settings->serve.tls ? deputy_load_certificate(&server->deputy, err) : 0;
}

static bool is_missing_or_empty(int folder, const char *name)
{
	struct stat status;

	return fstatat(folder, name, &status, 0) < 0 ? errno == ENOENT : status.st_size == 0;
}

/* To a server with a new database, every sandbox, layer and volume would be something half made, to be removed. */
static int check_records(struct server *server, const struct settings *settings, struct error *err)
{
	auto_free char *database = xasprintf(STATE_SERVER_FOLDER "/%s", server->manager.database);

	if (server->manager.database_url && !is_missing_or_empty(server->state, database))
		return error_set(err, ERROR_CONFLICT,
		                 "%s has a single machine's records; \"cubby migrate\" moves them into the cluster, or "
		                 "use another --state-dir",
		                 settings->state_dir);
	if (!server->manager.database_url && state_is_nodes(server->state))
		return error_set(err, ERROR_CONFLICT,
		                 "%s is a cluster node's; give its --database, or use another --state-dir",
		                 settings->state_dir);
	if (!server->manager.database_url && !is_missing_or_empty(server->state, STATE_MARK) &&
	    is_missing_or_empty(server->state, database))
		return error_set(err, ERROR_CONFLICT,
		                 "%s/%s is missing or empty; put it back, or give up all of this folder's sandboxes, "
		                 "templates, volumes and keys by removing %s/" STATE_MARK,
		                 settings->state_dir, database, settings->state_dir);
	server->mark_file = openat(server->state, STATE_MARK, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	return server->mark_file < 0 ? error_errno(err, "open " STATE_MARK) : 0;
}

static int mark_records(struct server *server, struct error *err)
{
	auto_close int mark = take_fd(&server->mark_file);

	if (lseek(mark, 0, SEEK_END) > 0)
		return 0;
	if (store_sync(manager_store(server->api.manager), err) < 0)
		return -1;
	if (dprintf(mark, "While this file is here, Cubby does not start without its database.\n") < 0)
		return error_errno(err, "write " STATE_MARK);
	return 0;
}

/* A tarball's libraries may be in root's home, out of the reach of the user that the server becomes. */
static void load_late_libraries(const struct server *server)
{
	struct error ignored;

	if (server->rights.uid != geteuid())
		libarchive_load(&ignored);
	libcurl(); /* a server without it should not start */
	if (server->manager.database_url)
		libpq_load(&ignored);
}

static int use_rights(struct server *server, const struct settings *settings, struct error *err)
{
	const struct gateway_config gateway = {.flags = settings->network, .personal = settings->serve.on_demand};

	raise_descriptor_limit();
	server->state = state_open(settings->state_dir, err);
	/* The lock's descriptor stays open for as long as the process lives. */
	if (server->state < 0 || state_lock(server->state, err) < 0 || choose_key(server, settings, err) < 0 ||
	    rights_choose(&server->rights, settings->serve.run_as, err) < 0 || start_deputy(server, settings, err) < 0)
		return -1;
	server->manager = settings->serve.manager;
	server->manager.disk_reserve_mb = settings->disk_reserve_mb;
	load_late_libraries(server);
	if (check_records(server, settings, err) < 0)
		return -1;
	server->manager.gateway = gateway_open(&gateway, err);
	if (!server->manager.gateway || endpoints_open(&server->endpoints, settings, server->state, err) < 0)
		return -1;
	server->manager.monitor = monitor_link_open(server->state, deputy_launch_monitor, &server->deputy, err);
	if (!server->manager.monitor)
		return -1;
	server->port_file = openat(server->state, STATE_PORT, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	return server->port_file < 0 ? error_errno(err, "open " STATE_PORT) : 0;
}

static void log_lacks(struct monitor_link *monitor)
{
	struct monitor_report report;

	monitor_report(monitor, &report);
	for (int feature = 0; feature < MONITOR_FEATURE_COUNT; feature++) {
		const struct monitor_finding *finding = &report.features[feature];

		if (finding->support != MONITOR_ENFORCED && feature == MONITOR_MEMORY_SNAPSHOTS)
			log_info("forks and snapshots keep only files: %s", finding->detail);
		else if (finding->support != MONITOR_ENFORCED)
			log_warn("%s: %s", monitor_feature_name(feature), finding->detail);
		if (feature == MONITOR_ISOLATION && finding->support == MONITOR_MISSING)
			return;
	}
}

static int open_templates(struct server *server, const struct serve_settings *serve, struct error *err)
{
	struct puller_config puller = serve->puller;
	struct api *api = &server->api;

	puller.find_login = deputy_find_login;
	puller.finder_context = &server->deputy;
	api->catalogue = catalogue_open(api->manager, serve->cache_mb, err);
	api->puller = api->catalogue ? puller_open(&puller, api->manager, api->catalogue, err) : NULL;
	api->builder = api->puller ? builder_open(api->manager, api->catalogue, api->puller) : NULL;
	return api->builder ? 0 : -1;
}

/* Whoever waits for the server reads the port, so it is written last. */
static int announce(struct server *server, struct error *err)
{
	int length = dprintf(server->port_file, "%d\n", server->endpoints.port);

	if (length < 0 || ftruncate(server->port_file, length) < 0)
		return error_errno(err, "write " STATE_PORT);
	close_fd(&server->port_file);
	log_info("listening on %s", server->endpoints.url);
	return 0;
}

static int start_serving(struct server *server, const struct serve_settings *serve, struct error *err)
{
	server->manager.first_key = server->key;
	if (server->manager.database_url &&
	    !(server->cluster =
	              cluster_join(&serve->cluster, server->manager.database_url, server->endpoints.node_address, err)))
		return -1;
	if (serve->public_url)
		server->public_url =
			xstrndup(serve->public_url, strlen(serve->public_url) - text_ends_with(serve->public_url, "/"));
	server->api = (struct api){
		.manager = manager_open(&server->manager, err),
		.domain = serve->domain,
		.public_url = server->public_url,
		.own_url = server->endpoints.url,
		.mountable = &serve->allow_mount,
		.on_demand = serve->on_demand,
		.tokenless_interpreter = serve->tokenless_interpreter,
		.first_key = server->key,
		.on_loopback = server->endpoints.on_loopback,
		.no_auth = serve->no_auth,
		.more_routes = server->mcp.table,
		.held = &server->held,
		.draining = &server->draining,
		.metrics_token = serve->metrics_token,
		.log_requests = serve->log_requests,
	};
	if (!server->api.manager || mark_records(server, err) < 0 || open_templates(server, serve, err) < 0)
		return -1;
	log_lacks(server->manager.monitor);
	seats_set_count(serve->max_connections);
	if (server->cluster && cluster_serve(server->cluster, &server->api, server->endpoints.node_socket, err) < 0)
		return -1;
	if (mcp_routes_start(&server->mcp, &server->api, err) < 0)
		return -1;
	for (size_t i = 0; i < server->endpoints.count; i++)
		if (listener_start(&server->endpoints.listeners[i], router_handle, &server->api, err) < 0)
			return -1;
	return announce(server, err);
}

static sigset_t awaited_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGHUP);
	return set;
}

static int start(struct server *server, struct settings *settings, struct error *err)
{
	sigset_t signals = awaited_signals();

	if (check_cluster_keys(settings, err) < 0 || settle(&settings->serve, err) < 0 ||
	    mcp_routes_prepare(&server->mcp, settings, err) < 0 || use_rights(server, settings, err) < 0 ||
	    rights_drop(&server->rights, server->state, err) < 0)
		return -1;
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	return start_serving(server, &settings->serve, err);
}

static void reload_certificate(struct server *server)
{
	struct error err;

	if (deputy_load_certificate(&server->deputy, &err) < 0)
		log_error("keeping the certificate in use: %s", err.message);
	else
		log_info("reloaded the certificate");
}

static bool is_idle(struct server *server, const struct serve_settings *serve)
{
	return serve->on_demand && !server->held && listeners_idle_ms() >= serve->idle_exit_s * SECOND_MS &&
	       manager_live_count(server->api.manager) == 0 && !puller_is_busy(server->api.puller) &&
	       !builder_is_busy(server->api.builder);
}

/* A second signal cuts it short. */
static void await_requests(const struct serve_settings *serve)
{
	const struct timespec tick = {.tv_nsec = DRAIN_POLL_NS};
	sigset_t signals = awaited_signals();
	int64_t deadline = deadline_in(serve->drain_s * SECOND_MS);

	log_info("draining; requests under way: %d", listeners_request_count());
	sigdelset(&signals, SIGHUP);
	while (listeners_request_count() > 0 && !deadline_passed(deadline))
		if (sigtimedwait(&signals, NULL, &tick) > 0)
			return;
}

/* New requests are turned away, /health among them, while those under way get to end. */
static void drain(struct server *server, const struct serve_settings *serve)
{
	/* A node must go on serving for as long as it has sandboxes. */
	if (server->cluster) {
		cluster_announce_leaving(server->cluster);
		await_requests(serve);
		cluster_leave(server->cluster);
	}
	server->draining = true;
	await_requests(serve);
}

static void await_the_end(struct server *server, const struct serve_settings *serve)
{
	const struct timespec tick = {.tv_sec = MIN(serve->idle_exit_s, 10)};
	sigset_t signals = awaited_signals();
	int64_t next_reload = deadline_in(CERTIFICATE_RELOAD_INTERVAL);

	while (!is_idle(server, serve)) {
		int caught = sigtimedwait(&signals, NULL, &tick);

		if (caught == SIGTERM)
			drain(server, serve);
		if (caught == SIGINT || caught == SIGTERM)
			return;
		if (serve->tls && (caught == SIGHUP || deadline_passed(next_reload))) {
			reload_certificate(server);
			next_reload = deadline_in(CERTIFICATE_RELOAD_INTERVAL);
		}
	}
}

/* Idle connections' threads are still there, so the libraries' exit handlers must not run. */
static _Noreturn void stop(struct server *server)
{
	log_info("stopping");
	listeners_refuse_requests();

	bool builds_ended = builder_stop(server->api.builder, deadline_in(STOP_GRACE));
	manager_cut_traffic(server->api.manager);
	puller_cancel(server->api.puller);
	bool chores_ended = !server->cluster || cluster_stop(server->cluster, deadline_in(STOP_GRACE));
	if (listeners_await_requests(deadline_in(STOP_GRACE)) && builds_ended && chores_ended) {
		builder_close(server->api.builder);
		puller_close(server->api.puller);
		catalogue_close(server->api.catalogue);
		manager_close(server->api.manager);
	}
#ifdef __SANITIZE_ADDRESS__
	__lsan_do_leak_check();
#endif
	_exit(EXIT_SUCCESS);
}

static int serve(struct settings *settings, const struct strings *words, struct error *err)
{
	/* Threads use it for as long as the process lives. */
	static struct server server;
	int result = start(&server, settings, err);

	if (settings->serve.on_demand) {
		dprintf(STDOUT_FILENO, "%s", result < 0 ? err->message : LOCAL_SERVER_READY);
		dup2(STDERR_FILENO, STDOUT_FILENO);
	}
	if (result < 0)
		return -1;
	await_the_end(&server, &settings->serve);
	stop(&server);
}

const struct command serve_command = {
	.name = "serve",
	.summary = "Serve the E2B API, and MCP at /mcp",
	.examples = "cubby serve\ncubby serve --listen 0.0.0.0:443 --tls --domain sandboxes.example.com",
	.tables = {serve_options, no_auth_options, mcp_options, network_options, host_options, state_options},
	.run = serve,
};
