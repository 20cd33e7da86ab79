#include "sandbox/monitor_link.h"

#include <poll.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/socket.h"
#include "base/text.h"

/* Syncing or checking a large disk may take minutes. */
#define ANSWER_TIME_MAX (15 * MINUTE_MS)
#define CONNECT_TIME_MAX MINUTE_MS
#define ATTEMPTS 5
#define RETRY_MS 20

struct monitor_link {
	int folder; /* the monitor's, in the state folder */
	monitor_launcher *launch;
	void *context;

	pthread_mutex_t lock; /* guards the rest, and is held during a launch */
	int presence;         /* the connection that said hello, or -1 */
	struct monitor_report report;
	struct strings settings_files;
	bool has_news; /* those are yet to be told */
};

struct monitor_link *monitor_link_open(int state_dir, monitor_launcher *launch, void *context, struct error *err)
{
	int folder = monitor_open_folder(state_dir, err);
	if (folder < 0)
		return NULL;

	struct monitor_link *link = xnew(struct monitor_link);
	*link = (struct monitor_link){folder, launch, context, PTHREAD_MUTEX_INITIALIZER, .presence = -1};
	return link;
}

void monitor_link_close(struct monitor_link *link)
{
	close_fd(&link->presence);
	close_fd(&link->folder);
	strings_free(&link->settings_files);
	free(link);
}

/* Returns the connection. Fails with ERROR_DISCONNECTED if no monitor was there to answer. */
static int exchange(const struct monitor_link *link, const struct message *request, struct message *answer,
                    int64_t deadline, struct error *err)
{
	auto_close int fd = socket_connect_at(link->folder, MONITOR_SOCKET, deadline_in(CONNECT_TIME_MAX), err);

	if (fd < 0 && (err->errnum == ENOENT || err->errnum == ECONNREFUSED))
		err->kind = ERROR_DISCONNECTED;
	if (fd < 0 || message_send(fd, request, deadline, err) < 0 ||
	    message_expect(fd, request->type, answer, deadline, err) < 0)
		return -1;
	return take_fd(&fd);
}

static int ask(const struct monitor_link *link, const struct message *request, struct message *answer,
               struct error *err)
{
	auto_close int fd = exchange(link, request, answer, deadline_in(ANSWER_TIME_MAX), err);

	return fd < 0 ? -1 : 0;
}

void monitor_link_set_files(struct monitor_link *link, const struct strings *files)
{
	lock_scope(&link->lock);
	strings_free(&link->settings_files);
	strings_add_all(&link->settings_files, files);
	link->has_news = true;
}

static int greet(struct monitor_link *link, struct error *err)
{
	auto_message hello = {.type = MONITOR_HELLO};
	auto_message answer = {0};

	message_put_u32(&hello, MONITOR_PROTOCOL_VERSION);
	message_put_strings(&hello, &link->settings_files);

	auto_close int fd = exchange(link, &hello, &answer, deadline_in(ANSWER_TIME_MAX), err);
	if (fd < 0)
		return -1;
	if (message_get_u32(&answer) != MONITOR_PROTOCOL_VERSION)
		return error_set(err, ERROR_UNAVAILABLE, "Cubby was upgraded under this server; restart it");
	monitor_get_report(&answer, &link->report);
	if (message_check(&answer, err) < 0)
		return -1;
	close_fd(&link->presence);
	link->presence = take_fd(&fd);
	link->has_news = false;
	return 0;
}

/* The first call launches even if a monitor runs, so that one of an older build makes way. */
static int ensure_monitor(struct monitor_link *link, struct error *err)
{
	lock_scope(&link->lock);
	if (link->presence >= 0 && poll(&(struct pollfd){link->presence, POLLIN}, 1, 0) <= 0)
		return link->has_news ? greet(link, err) : 0;
	close_fd(&link->presence);
	if (link->launch(link->context, err) < 0)
		return error_set(err, ERROR_UNAVAILABLE, "%s", err->message);
	return greet(link, err);
}

int monitor_call(struct monitor_link *link, const struct message *request, struct message *answer, bool *repeated,
                 struct error *err)
{
	for (int attempt = 1;; attempt++) {
		if (ensure_monitor(link, err) == 0 && (!request || ask(link, request, answer, err) == 0))
			return 0;
		if (err->kind != ERROR_DISCONNECTED)
			return -1;
		if (attempt == ATTEMPTS)
			return error_set(err, ERROR_UNAVAILABLE,
			                 "the monitor does not answer (%s); see %s/%s in the state folder",
			                 err->message, MONITOR_FOLDER, MONITOR_LOG);
		*repeated = true;
		clock_sleep_ms((int64_t)attempt * RETRY_MS);
	}
}

int monitor_begin_call(struct monitor_link *link, const struct message *request, struct message *answer,
                       int64_t deadline, struct error *err)
{
	if (monitor_call(link, NULL, NULL, &(bool){false}, err) < 0)
		return -1;

	int fd = exchange(link, request, answer, deadline, err);
	if (fd < 0 && err->kind == ERROR_DISCONNECTED)
		return error_set(err, ERROR_UNAVAILABLE, "the monitor ended in the middle of the work; try again");
	return fd;
}

int monitor_call_once(struct monitor_link *link, const struct message *request, struct message *answer,
                      int64_t deadline, struct error *err)
{
	auto_close int fd = monitor_begin_call(link, request, answer, deadline, err);

	return fd < 0 ? -1 : 0;
}

static int call_about(struct monitor_link *link, enum monitor_request type, const char *id, struct message *answer,
                      struct error *err)
{
	auto_message request = {.type = type};

	message_put_text(&request, id);
	return monitor_call(link, &request, answer, &(bool){false}, err);
}

static int order(struct monitor_link *link, enum monitor_request type, const char *id, struct error *err)
{
	auto_message answer = {0};

	return call_about(link, type, id, &answer, err);
}

void monitor_report(struct monitor_link *link, struct monitor_report *report)
{
	struct error err;

	if (monitor_call(link, NULL, NULL, &(bool){false}, &err) < 0) {
		monitor_report_failure(report, &err);
		return;
	}

	lock_scope(&link->lock);
	*report = link->report;
}

void monitor_report_failure(struct monitor_report *report, const struct error *failure)
{
	*report = (struct monitor_report){.cpu_count = 1};
	for (size_t i = 0; i < MONITOR_FEATURE_COUNT; i++)
		text_copy(report->features[i].detail, sizeof(report->features[i].detail),
		          i == MONITOR_ISOLATION ? failure->message : "no sandbox can start");
}

int monitor_list(struct monitor_link *link, struct monitor_entry **entries, size_t *count, struct error *err)
{
	auto_message answer = {0};

	if (monitor_call(link, &(struct message){.type = MONITOR_LIST}, &answer, &(bool){false}, err) < 0)
		return -1;

	size_t claimed = message_get_u32(&answer), size = MIN(claimed, answer.payload.size);
	auto_free struct monitor_entry *list = xcalloc(size + 1, sizeof(*list));
	for (size_t i = 0; i < size; i++) {
		text_copy(list[i].id, sizeof(list[i].id), message_get_text(&answer));
		list[i].state = message_get_u32(&answer);
	}
	if (message_check(&answer, err) < 0)
		return -1;
	*entries = take_ptr(list);
	*count = size;
	return 0;
}

static int take_handles(struct message *answer, struct monitor_handles *handles, struct error *err)
{
	monitor_get_handles(answer, handles);
	if (!answer->malformed)
		return 0;
	monitor_handles_close(handles);
	return error_set(err, ERROR_EXHAUSTED, "the server has too many open files for another sandbox");
}

int monitor_attach(struct monitor_link *link, const char *id, struct monitor_handles *handles, struct error *err)
{
	auto_message answer = {0};

	*handles = MONITOR_HANDLES_NONE;
	return call_about(link, MONITOR_ATTACH, id, &answer, err) < 0 ? -1 : take_handles(&answer, handles, err);
}

int monitor_create(struct monitor_link *link, const char *id, const struct monitor_spec *spec,
                   struct monitor_handles *handles, struct error *err)
{
	auto_message request = {.type = MONITOR_CREATE};
	auto_message answer = {0};
	struct error ignored;
	bool repeated = false;

	*handles = MONITOR_HANDLES_NONE;
	message_put_text(&request, id);
	monitor_put_spec(&request, spec);
	if (monitor_call(link, &request, &answer, &repeated, err) < 0)
		return repeated && err->kind == ERROR_EXISTS ? monitor_attach(link, id, handles, err) : -1;
	if (take_handles(&answer, handles, err) == 0)
		return 0;
	monitor_destroy(link, id, &ignored);
	return -1;
}

int monitor_start(struct monitor_link *link, const char *id, struct monitor_handles *handles, struct error *err)
{
	auto_message request = {.type = MONITOR_START};
	auto_message answer = {0};
	bool repeated = false;

	*handles = MONITOR_HANDLES_NONE;
	message_put_text(&request, id);
	if (order(link, MONITOR_CHECK, id, err) < 0)
		return -1;
	if (monitor_call(link, &request, &answer, &repeated, err) == 0)
		return take_handles(&answer, handles, err);
	/* What a dying monitor started is not known to be whole. */
	if (!repeated || monitor_stop(link, id, err) < 0 || order(link, MONITOR_CHECK, id, err) < 0 ||
	    monitor_call(link, &request, &answer, &repeated, err) < 0)
		return -1;
	return take_handles(&answer, handles, err);
}

int monitor_relimit(struct monitor_link *link, const char *id, const struct monitor_limits *limits, struct error *err)
{
	auto_message request = {.type = MONITOR_RELIMIT};
	auto_message answer = {0};

	message_put_text(&request, id);
	monitor_put_limits(&request, limits);
	return monitor_call(link, &request, &answer, &(bool){false}, err);
}

int monitor_freeze(struct monitor_link *link, const char *id, struct error *err)
{
	return order(link, MONITOR_FREEZE, id, err);
}

int monitor_thaw(struct monitor_link *link, const char *id, struct error *err)
{
	return order(link, MONITOR_THAW, id, err);
}

int monitor_stop(struct monitor_link *link, const char *id, struct error *err)
{
	return order(link, MONITOR_STOP, id, err);
}

int monitor_destroy(struct monitor_link *link, const char *id, struct error *err)
{
	return order(link, MONITOR_DESTROY, id, err) < 0 && err->kind != ERROR_NOT_FOUND ? -1 : 0;
}

int monitor_usage(struct monitor_link *link, const char *id, struct monitor_usage *usage, struct error *err)
{
	auto_message answer = {0};

	if (call_about(link, MONITOR_USAGE, id, &answer, err) < 0)
		return -1;
	monitor_get_usage(&answer, usage);
	return message_check(&answer, err);
}
