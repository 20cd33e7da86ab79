#include "gateway/gateway.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "gateway/connection.h"
#include "gateway/dial.h"
#include "gateway/intercept.h"
#include "gateway/resolver.h"

#define EVENTS_AT_ONCE 64
#define WORKERS_MAX 8192
#define CLOSE_MS (3 * SECOND_MS)
#define OUT_OF_DESCRIPTORS_MS 50

struct gateway {
	struct judge judge;
	struct workers workers;
	struct interceptor interceptor;
	int epoll;
	int wake;

	pthread_mutex_t lock; /* guards the rest */
	pthread_t thread;
	bool started;
	bool closing;
	/* Detached uplinks. Events that were already fetched may point to them, so the thread lets them go. */
	struct list retired;
};

/* Returns false once the gateway is closing. */
static bool release_retired(struct gateway *gateway)
{
	lock_scope(&gateway->lock);

	list_for_each (uplink, &gateway->retired, struct uplink, retired) {
		list_remove(&uplink->retired);
		uplink_unref(uplink);
	}
	return !gateway->closing;
}

/* Takes one query and one connection, so that sandboxes take turns. */
static int serve_uplink(struct uplink *uplink)
{
	lock_scope(&uplink->lock);

	if (uplink->detached)
		return 0;
	resolver_receive(uplink);
	return connection_accept(uplink);
}

static void *serve(void *argument)
{
	struct gateway *gateway = argument;
	struct epoll_event events[EVENTS_AT_ONCE];
	sigset_t signals;

	/* splice() has no MSG_NOSIGNAL. The threads that this one starts inherit the mask. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);

	while (release_retired(gateway)) {
		int count = epoll_wait(gateway->epoll, events, EVENTS_AT_ONCE, -1);
		bool exhausted = false;

		for (int i = 0; i < count; i++) {
			if (!events[i].data.ptr)
				eventfd_read(gateway->wake, &(eventfd_t){0});
			else if (serve_uplink(events[i].data.ptr) < 0)
				exhausted = true;
		}
		if (exhausted)
			clock_sleep_ms(OUT_OF_DESCRIPTORS_MS);
	}
	return NULL;
}

static int watch(struct gateway *gateway, int fd, struct uplink *uplink, struct error *err)
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = uplink};

	return epoll_ctl(gateway->epoll, EPOLL_CTL_ADD, fd, &event) < 0 ? error_errno(err, "watch a listener") : 0;
}

/* A connection takes two descriptors. Half of all are left for the rest of the server. */
static size_t worker_budget(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? MIN(limit.rlim_cur / 4, WORKERS_MAX) : WORKERS_MAX;
}

static int start_once(struct gateway *gateway, struct error *err)
{
	lock_scope(&gateway->lock);

	if (gateway->started)
		return 0;
	gateway->workers.budget = worker_budget();
	if (thread_start(&gateway->thread, serve, gateway, err) < 0)
		return -1;
	gateway->started = true;
	return 0;
}

static int set_up(struct gateway *gateway, const struct gateway_config *config, struct error *err)
{
	if (gateway->epoll < 0 || gateway->wake < 0)
		return error_errno(err, "open the gateway");
	if (watch(gateway, gateway->wake, NULL, err) < 0 ||
	    network_limits_from_flags(&gateway->judge.limits, &config->flags, err) < 0)
		return -1;
	host_settings_read(&gateway->judge.host);
	return 0;
}

struct gateway *gateway_open(const struct gateway_config *config, struct error *err)
{
	struct gateway *gateway = xnew(struct gateway);

	gateway->judge.personal = config->personal;
	gateway->workers = (struct workers){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
	pthread_mutex_init(&gateway->lock, NULL);
	pthread_mutex_init(&gateway->interceptor.lock, NULL);
	list_init(&gateway->retired);
	gateway->epoll = epoll_create1(EPOLL_CLOEXEC);
	gateway->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (set_up(gateway, config, err) < 0) {
		gateway_close(gateway);
		return NULL;
	}
	return gateway;
}

static bool await_workers(struct workers *workers)
{
	int64_t deadline = deadline_in(CLOSE_MS);
	lock_scope(&workers->lock);

	while (workers->count > 0)
		if (!deadline_wait(&workers->none_left, &workers->lock, deadline))
			return false;
	return true;
}

void gateway_close(struct gateway *gateway)
{
	pthread_mutex_lock(&gateway->lock);
	gateway->closing = true;
	pthread_mutex_unlock(&gateway->lock);
	if (gateway->started) {
		eventfd_write(gateway->wake, 1);
		pthread_join(gateway->thread, NULL);
	}
	release_retired(gateway);
	close_fd(&gateway->epoll);
	close_fd(&gateway->wake);

	/* A lookup cannot be interrupted, and its thread still needs the memory. */
	if (!await_workers(&gateway->workers)) {
		log_warn("not waiting for the host's resolver any longer");
		return;
	}
	network_limits_free(&gateway->judge.limits);
	host_settings_free(&gateway->judge.host);
	interceptor_free(&gateway->interceptor);
	free(gateway);
}

void gateway_set_authority(struct gateway *gateway, struct credential *authority)
{
	host_settings_add_authority(&gateway->judge.host, buffer_text(&authority->certificate));
	gateway->interceptor.site_authorities = gateway_authorities(gateway);
	gateway->interceptor.authority = *authority;
	*authority = (struct credential){0};
}

void gateway_set_secrets(struct gateway *gateway, struct secret_finder finder)
{
	lock_scope(&gateway->interceptor.lock);

	gateway->interceptor.secrets = finder;
}

int gateway_admit(const struct gateway *gateway, const struct policy *policy, bool local, struct error *err)
{
	return local && gateway->judge.personal ? 0 : judge_check_openings(&gateway->judge, policy, err);
}

const struct gateway_file *gateway_files(const struct gateway *gateway)
{
	return gateway->judge.host.files;
}

void gateway_list_files(const struct gateway *gateway, struct strings *files)
{
	for (const struct gateway_file *file = gateway_files(gateway); file->path; file++)
		variables_set(files, file->path, buffer_text(&file->content));
}

const struct strings *gateway_variables(const struct gateway *gateway)
{
	return &gateway->judge.host.variables;
}

struct uplink *gateway_attach(struct gateway *gateway, struct network_listeners *listeners, const struct policy *policy,
                              const char *tenant, uplink_log_function *log, void *context, struct error *err)
{
	struct uplink *uplink = xnew(struct uplink);

	*uplink = (struct uplink){
		.gateway = gateway,
		.judge = &gateway->judge,
		.workers = &gateway->workers,
		.interceptor = &gateway->interceptor,
		.tenant = xstrdup(tenant),
		.references = 1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.listeners = {.tcp = take_fd(&listeners->tcp), .dns = take_fd(&listeners->dns)},
		.log = log,
		.log_context = context,
	};
	policy_copy(&uplink->policy, policy);
	names_init(&uplink->names);
	list_init(&uplink->connections);

	if (start_once(gateway, err) < 0 || watch(gateway, uplink->listeners.tcp, uplink, err) < 0 ||
	    watch(gateway, uplink->listeners.dns, uplink, err) < 0) {
		uplink_detach(uplink);
		return NULL;
	}
	return uplink;
}

void uplink_update(struct uplink *uplink, const struct policy *policy)
{
	lock_scope(&uplink->lock);

	policy_free(&uplink->policy);
	policy_copy(&uplink->policy, policy);
	connections_judge_again(uplink);
}

void uplink_detach(struct uplink *uplink)
{
	struct gateway *gateway = uplink->gateway;

	pthread_mutex_lock(&uplink->lock);
	connections_cut_all(uplink);
	uplink->detached = true;
	/* Closing would not end the watch, since the monitor holds the listeners too. */
	epoll_ctl(gateway->epoll, EPOLL_CTL_DEL, uplink->listeners.tcp, NULL);
	epoll_ctl(gateway->epoll, EPOLL_CTL_DEL, uplink->listeners.dns, NULL);
	network_listeners_close(&uplink->listeners);
	pthread_mutex_unlock(&uplink->lock);

	lock_scope(&gateway->lock);
	list_append(&gateway->retired, &uplink->retired);
	eventfd_write(gateway->wake, 1);
}

int gateway_check_dial(const struct gateway *gateway, const char *name, const struct sockaddr *address,
                       struct error *err)
{
	struct destination destination = {0};
	struct address dialled;

	if (!address_from_socket(address, &dialled, &destination.port))
		return error_set(err, ERROR_DENIED, "%s has no IP address", name);
	host_name_parse(name, strlen(name), &destination.name);
	destination_set_address(&destination, &dialled);
	/* The server's name for its own loopback is not the sandboxes'. */
	if (text_equal(destination.name.text, NETWORK_HOST_NAME))
		destination.name = (struct host_name){""};

	struct verdict verdict = judge_destination(&gateway->judge, &(struct policy){0}, &destination);
	if (!verdict.allowed && (address_is(&dialled, "127.0.0.1") || address_is(&dialled, "::1"))) {
		destination.name = (struct host_name){NETWORK_HOST_NAME};
		verdict = judge_destination(&gateway->judge, &(struct policy){0}, &destination);
	}
	return verdict.allowed ? 0 : error_set(err, ERROR_DENIED, "%s is blocked: %s", name, verdict.reason);
}

const char *gateway_proxy_for(const struct gateway *gateway, const struct destination *place)
{
	const struct host_settings *host = &gateway->judge.host;

	if ((place->has_address && place->class != ADDRESS_PUBLIC) || !host_settings_use_proxy(host, place->name.text))
		return NULL;
	return host->own_proxy;
}

int gateway_check_tunnel(const struct gateway *gateway, const struct destination *place, struct error *err)
{
	struct resolved resolved = {{place->address}, 1};
	struct host_name host = destination_host(place);
	union socket_address address;

	if (!place->has_address && dial_resolve(host.text, &resolved, err) < 0) {
		struct verdict verdict = judge_destination(&gateway->judge, &(struct policy){0}, place);

		return verdict.allowed ? 0
		                       : error_set(err, ERROR_DENIED, "%s is blocked: %s", host.text, verdict.reason);
	}
	for (size_t i = 0; i < resolved.count; i++) {
		address_to_socket(&resolved.addresses[i], place->port, &address);
		if (gateway_check_dial(gateway, host.text, &address.any, err) < 0)
			return -1;
	}
	return 0;
}

const struct buffer *gateway_authorities(const struct gateway *gateway)
{
	for (const struct gateway_file *file = gateway->judge.host.files; file->path; file++)
		if (text_equal(file->path, CA_BUNDLE_PATH))
			return &file->content;
	return NULL;
}
