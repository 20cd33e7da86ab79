#include "monitor/requests.h"

#include "base/clock.h"
#include "base/log.h"
#include "monitor/apply.h"
#include "monitor/checkpoint.h"
#include "monitor/copy_in.h"
#include "monitor/job.h"
#include "monitor/kills.h"
#include "monitor/layer_requests.h"
#include "monitor/layers.h"
#include "monitor/lifecycle.h"
#include "monitor/memory_requests.h"
#include "monitor/network.h"
#include "monitor/relimit.h"
#include "monitor/start.h"
#include "monitor/travel_requests.h"
#include "monitor/usage.h"
#include "monitor/volumes.h"

#define ANSWER_TIME_MAX (5 * SECOND_MS)
#define JOB_ANSWER_TIME_MAX MINUTE_MS

enum need {
	NEEDS_NOTHING,
	NEEDS_NEW_ID,
	NEEDS_BOX,
	NEEDS_LIVE_BOX,
	NEEDS_STOPPED_BOX,
};

static int answer_hello(struct request *request, struct error *err)
{
	auto_strings files = {0};

	message_get_u32(request->message);
	if (message_has_more(request->message))
		message_get_strings(request->message, &files);
	if (message_check(request->message, err) < 0)
		return -1;
	if (files.count > 0)
		host_layer_set_files(&files);
	request->fleet->was_greeted = true;
	message_put_u32(&request->answer, MONITOR_PROTOCOL_VERSION);
	monitor_put_report(&request->answer, &request->fleet->host.report);
	return 0;
}

static int answer_list(struct request *request, struct error *err)
{
	auto_message entries = {0};
	uint32_t count = 0;

	list_for_each (box, &request->fleet->boxes, struct box, link) {
		if (!box_has(box, BOX_SPEC))
			continue;
		message_put_text(&entries, box->id);
		message_put_u32(&entries,
		                !box_is_live(box) && box_has(box, BOX_MEMORY) ? MONITOR_ON_DISK : box_state(box));
		count++;
	}
	message_put_u32(&request->answer, count);
	buffer_add(&request->answer.payload, buffer_text(&entries.payload), entries.payload.size);
	return 0;
}

static int answer_create(struct request *request, struct error *err)
{
	CLEANUP(monitor_spec_free) struct monitor_spec spec = {0};

	monitor_get_spec(request->message, &spec);
	if (message_check(request->message, err) < 0 || monitor_spec_check(&spec, err) < 0)
		return -1;
	return start_new(request->fleet, request->id, &spec, request->client, request->answer.type, err);
}

static int answer_destroy(struct request *request, struct error *err)
{
	return kills_begin(request->fleet, request->box, request->client, err);
}

static int answer_start(struct request *request, struct error *err)
{
	if (start_stopped(request->fleet, request->box, err) < 0)
		return -1;
	monitor_put_handles(&request->answer, &request->box->handles);
	return 0;
}

/* An adopted sandbox's listeners died with its monitor, unless a server still has them. It is of use without too. */
static int answer_attach(struct request *request, struct error *err)
{
	struct monitor_handles *handles = &request->box->handles;
	struct network_listeners listeners;

	if (handles->listeners[0] < 0 && network_listen_again(handles->pidfd, &listeners, err) == 0) {
		handles->listeners[0] = listeners.tcp;
		handles->listeners[1] = listeners.dns;
	}
	if (handles->listeners[0] < 0)
		log_warn("sandbox %s is cut off from the network: %s", request->id, err->message);
	monitor_put_handles(&request->answer, handles);
	return 0;
}

static int answer_thaw(struct request *request, struct error *err)
{
	if (reserve_check(&request->fleet->host.disk_reserve, err) < 0)
		return -1;
	return lifecycle_thaw(request->box, err);
}

static int answer_usage(struct request *request, struct error *err)
{
	struct monitor_usage usage;

	if (usage_measure(request->box, &usage, err) < 0)
		return -1;
	monitor_put_usage(&request->answer, &usage);
	return 0;
}

/* Each has an answer, which is given at once unless it is slow, or work for a job. */
static const struct handler {
	enum need need;
	int (*answer)(struct request *request, struct error *err);
	fleet_work *work;
	bool is_slow;
	bool fleet_answers;
} handlers[MONITOR_REQUEST_COUNT] = {
	[MONITOR_HELLO] = {NEEDS_NOTHING, answer_hello},
	[MONITOR_LIST] = {NEEDS_NOTHING, answer_list},
	[MONITOR_CREATE] = {NEEDS_NEW_ID, answer_create, .fleet_answers = true},
	[MONITOR_CHECK] = {NEEDS_STOPPED_BOX, .work = lifecycle_check},
	[MONITOR_START] = {NEEDS_STOPPED_BOX, answer_start},
	[MONITOR_ATTACH] = {NEEDS_LIVE_BOX, answer_attach},
	[MONITOR_FREEZE] = {NEEDS_LIVE_BOX, .work = lifecycle_freeze},
	[MONITOR_THAW] = {NEEDS_LIVE_BOX, answer_thaw},
	[MONITOR_STOP] = {NEEDS_BOX, .work = stop_and_drop_memory},
	[MONITOR_DESTROY] = {NEEDS_BOX, answer_destroy, .fleet_answers = true},
	[MONITOR_USAGE] = {NEEDS_BOX, answer_usage},
	[MONITOR_LIST_LAYERS] = {NEEDS_NOTHING, answer_list_layers},
	[MONITOR_UNPACK] = {NEEDS_NOTHING, answer_unpack, .is_slow = true},
	[MONITOR_COMMIT] = {NEEDS_BOX, answer_commit, .is_slow = true},
	[MONITOR_COMPARE] = {NEEDS_BOX, answer_compare, .is_slow = true},
	[MONITOR_RENAME_LAYER] = {NEEDS_NOTHING, answer_rename_layer},
	[MONITOR_REMOVE_LAYER] = {NEEDS_NOTHING, answer_remove_layer},
	[MONITOR_CREATE_VOLUME] = {NEEDS_NOTHING, answer_create_volume},
	[MONITOR_REMOVE_VOLUME] = {NEEDS_NOTHING, answer_remove_volume},
	[MONITOR_USE_VOLUME] = {NEEDS_NOTHING, answer_use_volume, .is_slow = true},
	[MONITOR_COPY_IN] = {NEEDS_NOTHING, answer_copy_in, .is_slow = true},
	[MONITOR_APPLY] = {NEEDS_BOX, answer_apply, .is_slow = true},
	[MONITOR_CREATE_STOPPED] = {NEEDS_NEW_ID, answer_create, .fleet_answers = true},
	[MONITOR_SAVE_MEMORY] = {NEEDS_BOX, answer_save_memory, .is_slow = true},
	[MONITOR_REMOVE_MEMORY] = {NEEDS_NOTHING, answer_remove_memory},
	[MONITOR_MOVE_TO_DISK] = {NEEDS_BOX, answer_move_to_disk, .is_slow = true},
	[MONITOR_RESTORE] = {NEEDS_STOPPED_BOX, answer_restore, .is_slow = true},
	[MONITOR_EXPORT_LAYER] = {NEEDS_NOTHING, answer_export_layer, .is_slow = true},
	[MONITOR_IMPORT_LAYER] = {NEEDS_NOTHING, answer_import_layer, .is_slow = true},
	[MONITOR_EXPORT_FILES] = {NEEDS_BOX, answer_export_files, .is_slow = true},
	[MONITOR_IMPORT_FILES] = {NEEDS_STOPPED_BOX, answer_import_files, .is_slow = true},
	[MONITOR_RELIMIT] = {NEEDS_LIVE_BOX, answer_relimit, .fleet_answers = true},
};

static int check_need(const struct request *request, enum need need, struct error *err)
{
	const struct box *box = request->box;

	if (need == NEEDS_NOTHING)
		return 0;
	if (!monitor_id_is_valid(request->id))
		return error_set(err, ERROR_INVALID, "a sandbox's id is malformed");
	if (need == NEEDS_NEW_ID)
		return box ? error_set(err, ERROR_EXISTS, "sandbox %s exists", box->id) : 0;
	if (!box)
		return error_set(err, ERROR_NOT_FOUND, "sandbox %s has no files on this host", request->id);
	if (need == NEEDS_LIVE_BOX && !box_is_live(box))
		return error_set(err, ERROR_CONFLICT, "sandbox %s is stopped", box->id);
	if (need == NEEDS_STOPPED_BOX && box_is_live(box))
		return error_set(err, ERROR_CONFLICT, "sandbox %s is not stopped", box->id);
	return 0;
}

static _Noreturn void answer_and_exit(struct request *request, const struct handler *handler)
{
	struct error err, ignored;
	int result = handler->answer(request, &err);

	if (result < 0)
		message_send_error(request->client, &err, deadline_in(ANSWER_TIME_MAX), &ignored);
	else
		message_send(request->client, &request->answer, deadline_in(JOB_ANSWER_TIME_MAX), &ignored);
	job_exit(result, &err);
}

/* A job that is about no sandbox needs no tending: it ends with its client, or with the monitor. */
static int answer_in_job(struct request *request, const struct handler *handler, struct error *err)
{
	const struct host *host = &request->fleet->host;
	struct box *box = request->box;
	const struct message *message = request->message;
	const int keep[] = {request->client, box ? box->handles.pidfd : -1, message->fd_count ? message->fds[0] : -1};
	auto_free char *host_layer = box && box_is_live(box) && box->host_layer
	                                     ? xstrdup(box->host_layer)
	                                     : host_layer_get(&host->ids, host->guest, err);

	/* Noted here, where the sweeper looks, and not in the job. */
	if (box && message->type == MONITOR_RESTORE) {
		free(box->host_layer);
		box->host_layer =
			strings_contain(&box->spec.layers, MONITOR_HOST_LAYER) ? xstrdup_or_null(host_layer) : NULL;
	}

	pid_t job = host_layer ? job_fork(keep, ARRAY_SIZE(keep), err) : -1;

	if (job == 0) {
		request->host_layer = host_layer;
		answer_and_exit(request, handler);
	}
	if (job > 0 && box)
		box->job = job;
	/* The job takes the next CPUs in its own copy of the host. */
	if (box && message->type == MONITOR_RESTORE)
		host_pick_cpus(&request->fleet->host, box->spec.limits.cpu_count, &box->cpus);
	return job < 0 ? -1 : 0;
}

static int carry_out(struct request *request, const struct handler *handler, int client, struct error *err)
{
	if (!handler->answer && !handler->work)
		return error_set(err, ERROR_UNSUPPORTED, "the monitor does not know request %u", request->answer.type);
	/* It was meant for the monitor before this one, and might start a sandbox without the settings files. */
	if (!request->fleet->was_greeted && request->answer.type != MONITOR_HELLO)
		return error_set(err, ERROR_DISCONNECTED, "the monitor is new, and has had no hello");
	if (check_need(request, handler->need, err) < 0)
		return -1;
	if (request->box)
		request->box->was_on_disk |= box_has(request->box, BOX_MEMORY);
	if (handler->work)
		return fleet_start_job(request->box, handler->work, client, request->answer.type, err);
	if (handler->is_slow)
		return answer_in_job(request, handler, err);
	if (handler->fleet_answers)
		return handler->answer(request, err);
	if (handler->answer(request, err) < 0)
		return -1;
	return message_send(client, &request->answer, deadline_in(ANSWER_TIME_MAX), err);
}

bool request_handle(struct fleet *fleet, int client, struct message *message)
{
	const struct handler *handler =
		&handlers[message->type < MONITOR_REQUEST_COUNT ? message->type : MESSAGE_ERROR];
	struct request request = {fleet, client, message, .answer.type = message->type};
	struct error err, ignored;

	message->position = 0;
	if (handler->need != NEEDS_NOTHING) {
		request.id = message_get_text(message);
		request.box = fleet_find(fleet, request.id);
	}
	if (request.box) {
		fleet_settle(fleet, request.box);
		if (box_is_busy(request.box) && message->type != MONITOR_USAGE)
			return false;
	}
	if (message->type == MONITOR_CREATE && !start_has_room(fleet))
		return false;
	if (carry_out(&request, handler, client, &err) < 0)
		message_send_error(client, &err, deadline_in(ANSWER_TIME_MAX), &ignored);
	message_free(&request.answer);
	return true;
}
