#include "wire/monitor.h"

#include "base/text.h"

const char *monitor_feature_name(enum monitor_feature feature)
{
	static const char *const names[MONITOR_FEATURE_COUNT] = {
		[MONITOR_ISOLATION] = "isolation",
		[MONITOR_MEMORY_LIMIT] = "memory limit",
		[MONITOR_CPU_LIMIT] = "CPU limit",
		[MONITOR_PROCESS_LIMIT] = "process limit",
		[MONITOR_DISK_LIMIT] = "disk limit",
		[MONITOR_PAUSE] = "pause",
		[MONITOR_MEMORY_SNAPSHOTS] = "snapshots and forks",
	};

	return names[feature];
}

bool monitor_id_is_valid(const char *id)
{
	size_t size = strspn(id, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");

	return size > 0 && size <= MONITOR_ID_MAX && !id[size];
}

/* Ids are random, so any hash spreads them. */
size_t monitor_hash_id(const char *id)
{
	size_t hash = 0;

	for (; *id; id++)
		hash = hash * 31 + (unsigned char)*id;
	return hash;
}

int monitor_spec_check(const struct monitor_spec *spec, struct error *err)
{
	const struct monitor_limits *limits = &spec->limits;

	if (spec->layers.count == 0 || spec->layers.count > MONITOR_LAYERS_MAX)
		return error_set(err, ERROR_INVALID, "a sandbox needs from 1 to %d layers", MONITOR_LAYERS_MAX);
	for (size_t i = 0; i < spec->layers.count; i++)
		if (!monitor_id_is_valid(spec->layers.items[i]))
			return error_set(err, ERROR_INVALID, "a layer's id is malformed");
	if (limits->memory_mb < MONITOR_MEMORY_MB_MIN || limits->cpu_count < 1 ||
	    limits->disk_mb < MONITOR_DISK_MB_MIN || limits->process_count < MONITOR_PROCESSES_MIN)
		return error_set(err, ERROR_INVALID,
		                 "a sandbox needs at least %d MB of memory, 1 CPU, %d MB of disk and %d processes",
		                 MONITOR_MEMORY_MB_MIN, MONITOR_DISK_MB_MIN, MONITOR_PROCESSES_MIN);
	return shares_check(&spec->shares, err);
}

void monitor_spec_free(struct monitor_spec *spec)
{
	strings_free(&spec->layers);
	shares_free(&spec->shares);
}

void monitor_handles_close(struct monitor_handles *handles)
{
	close_fd(&handles->pidfd);
	close_fd(&handles->guest_socket);
	for (size_t i = 0; i < MONITOR_LISTENERS_MAX; i++)
		close_fd(&handles->listeners[i]);
}

void monitor_put_limits(struct message *message, const struct monitor_limits *limits)
{
	message_put_u32(message, limits->memory_mb);
	message_put_u32(message, limits->cpu_count);
	message_put_u32(message, limits->disk_mb);
	message_put_u32(message, limits->process_count);
}

void monitor_get_limits(struct message *message, struct monitor_limits *limits)
{
	limits->memory_mb = message_get_u32(message);
	limits->cpu_count = message_get_u32(message);
	limits->disk_mb = message_get_u32(message);
	limits->process_count = message_get_u32(message);
}

void monitor_put_spec(struct message *message, const struct monitor_spec *spec)
{
	message_put_strings(message, &spec->layers);
	monitor_put_limits(message, &spec->limits);
	shares_put(message, &spec->shares);
}

void monitor_get_spec(struct message *message, struct monitor_spec *spec)
{
	message_get_strings(message, &spec->layers);
	monitor_get_limits(message, &spec->limits);
	shares_get(message, &spec->shares);
}

void monitor_put_handles(struct message *message, const struct monitor_handles *handles)
{
	message_put_fd(message, handles->pidfd);
	message_put_fd(message, handles->guest_socket);
	for (size_t i = 0; i < MONITOR_LISTENERS_MAX; i++)
		message_put_fd(message, handles->listeners[i]);
}

void monitor_get_handles(struct message *message, struct monitor_handles *handles)
{
	handles->pidfd = message_get_fd(message);
	handles->guest_socket = message_get_fd(message);
	for (size_t i = 0; i < MONITOR_LISTENERS_MAX; i++)
		handles->listeners[i] = message_get_fd(message);
}

void monitor_put_usage(struct message *message, const struct monitor_usage *usage)
{
	message_put_u64(message, usage->cpu_us);
	message_put_u64(message, usage->memory_bytes);
	message_put_u64(message, usage->cache_bytes);
	message_put_u64(message, usage->disk_bytes);
}

void monitor_get_usage(struct message *message, struct monitor_usage *usage)
{
	usage->cpu_us = message_get_u64(message);
	usage->memory_bytes = message_get_u64(message);
	usage->cache_bytes = message_get_u64(message);
	usage->disk_bytes = message_get_u64(message);
}

void monitor_put_report(struct message *message, const struct monitor_report *report)
{
	message_put_u32(message, MONITOR_FEATURE_COUNT);
	for (size_t i = 0; i < MONITOR_FEATURE_COUNT; i++) {
		message_put_u32(message, report->features[i].support);
		message_put_text(message, report->features[i].detail);
	}
	message_put_u32(message, report->cpu_count);
	message_put_bool(message, report->can_relimit);
}

void monitor_get_report(struct message *message, struct monitor_report *report)
{
	uint32_t count = message_get_u32(message);

	*report = (struct monitor_report){0};
	for (uint32_t i = 0; i < count && !message->malformed; i++) {
		uint32_t support = message_get_u32(message);
		const char *detail = message_get_text(message);

		if (i < MONITOR_FEATURE_COUNT && support <= MONITOR_ENFORCED) {
			report->features[i].support = support;
			text_copy(report->features[i].detail, sizeof(report->features[i].detail), detail);
		}
	}
	report->cpu_count = message_get_u32(message);
	report->can_relimit = message_has_more(message) && message_get_bool(message);
}
