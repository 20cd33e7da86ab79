#include "sandbox/spare.h"

#include "base/random.h"
#include "base/text.h"
#include "sandbox/guest_link.h"
#include "sandbox/metrics.h"
#include "sandbox/private.h"
#include "wire/host_stamp.h"

#define KERNEL_PATIENCE_MS MINUTE_MS

static struct strings startup_variables(const struct sandbox_settings *settings)
{
	struct strings variables = {0};

	for (size_t i = 0; i < settings->env.count; i++)
		if (is_startup_variable(settings->env.items[i]))
			strings_add(&variables, settings->env.items[i]);
	return variables;
}

void shape_of(struct sandbox_record *shape, const struct sandbox_record *record)
{
	const struct sandbox_settings *settings = &record->settings;

	*shape = (struct sandbox_record){0};
	shape->settings = (struct sandbox_settings){
		.template_id = xstrdup(settings->template_id),
		.env = startup_variables(settings),
		.user = xstrdup_or_null(settings->user),
		.workdir = xstrdup_or_null(settings->workdir),
		.memory_mb = settings->memory_mb,
		.cpu_count = settings->cpu_count,
		.disk_mb = settings->disk_mb,
		.max_processes = settings->max_processes,
	};
	strings_add_all(&shape->settings.layers, &settings->layers);
	text_copy(shape->owner, sizeof(shape->owner), record->owner);
}

bool shapes_are_akin(const struct sandbox_record *a, const struct sandbox_record *b)
{
	const struct sandbox_settings *x = &a->settings, *y = &b->settings;

	return text_equal(a->owner, b->owner) && text_equal(x->template_id, y->template_id) &&
	       strings_equal(&x->layers, &y->layers) && strings_equal(&x->env, &y->env) &&
	       text_equal(x->user, y->user) && text_equal(x->workdir, y->workdir) && x->disk_mb == y->disk_mb;
}

static bool limits_equal(const struct sandbox_settings *x, const struct sandbox_settings *y)
{
	return x->memory_mb == y->memory_mb && x->cpu_count == y->cpu_count && x->max_processes == y->max_processes;
}

bool shapes_equal(const struct sandbox_record *a, const struct sandbox_record *b)
{
	return limits_equal(&a->settings, &b->settings) && shapes_are_akin(a, b);
}

static uint64_t stamp_for(const struct sandbox *box)
{
	return strings_contain(&box->record.settings.layers, MONITOR_HOST_LAYER) ? host_stamp(0) : 0;
}

struct spare *spare_new(struct manager *manager, const struct sandbox_record *shape)
{
	struct spare *spare = xnew(struct spare);
	struct sandbox_record record;

	shape_of(&record, shape);
	random_hex(record.id, sizeof(record.id));
	spare->box = sandbox_new(manager, &record);
	spare->bytes = SPARE_BARE_BYTES;
	spare->host_stamp = stamp_for(spare->box);
	list_init(&spare->link);
	return spare;
}

int spare_start(struct spare *spare, struct error *err)
{
	return manager_check_room(spare->box->manager, err) < 0 ? -1 : run_create_early(spare->box, err);
}

int spare_begin_kernel(const struct spare *spare, readiness ready, struct error *err)
{
	auto_message request = {0};

	if (manager_check_room(spare->box->manager, err) < 0)
		return -1;
	guest_request_begin(&request, GUEST_KERNEL_PREPARE);
	message_put_u32(&request, ready);
	return guest_dial(spare->box->handles.guest_socket, &request, deadline_in(GUEST_PATIENCE_MS), err);
}

/* Any output fails it too, since the first cell would have shown that. */
int spare_await_kernel(struct spare *spare, int connection, int64_t *bytes, struct error *err)
{
	auto_message answer = {0};
	struct monitor_usage usage;

	if (message_expect(connection, GUEST_OK, &answer, deadline_in(KERNEL_PATIENCE_MS), err) < 0 ||
	    monitor_usage(spare->box->manager->config.monitor, sandbox_id(spare->box), &usage, err) < 0)
		return -1;
	spare->cpu_us = usage.cpu_us;
	*bytes = SPARE_BARE_BYTES + (int64_t)usage.memory_bytes;
	return 0;
}

bool spare_is_fresh(const struct spare *spare)
{
	return !run_has_ended(spare->box, 0) && spare->host_stamp == stamp_for(spare->box);
}

int spare_take_limits(struct spare *spare, const struct sandbox_settings *settings, struct error *err)
{
	return limits_equal(&spare->box->record.settings, settings) ? 0 : run_relimit_early(spare->box, settings, err);
}

int spare_become(struct spare *spare, struct sandbox *box, struct error *err)
{
	admission_rename(box, sandbox_id(spare->box));
	manager_rename(box->manager, box, sandbox_id(spare->box));
	metrics_set_baseline(box, spare->cpu_us);

	int result = run_take_over(box, spare->box, err);
	spare_free(spare);
	return result;
}

void spare_destroy(struct spare *spare)
{
	struct error err;

	if (monitor_destroy(spare->box->manager->config.monitor, sandbox_id(spare->box), &err) < 0)
		log_warn("remove spare sandbox %s: %s", sandbox_id(spare->box), err.message);
}

void spare_free(struct spare *spare)
{
	list_remove(&spare->link);
	monitor_handles_close(&spare->box->handles);
	sandbox_unref(spare->box);
	free(spare);
}
