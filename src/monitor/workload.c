#include "monitor/workload.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/path.h"
#include "monitor/kernel.h"
#include "monitor/processes.h"

static int open_thread(const char *id)
{
	auto_free char *path = path_join("/proc", id);

	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool workload_is_idle(const struct cgroup *group, uint64_t *cpu_ticks)
{
	auto_strings ids = {0};
	uint64_t earlier_ticks = *cpu_ticks;

	cgroup_list_threads(group, "workload", &ids, &(struct error){0});
	*cpu_ticks = 0;
	for (size_t i = 0; i < ids.count; i++) {
		auto_close int thread = open_thread(ids.items[i]);
		struct process_status status;

		if (!process_read_status(thread, &status) || !strchr("STtZ", status.state))
			return false;
		*cpu_ticks += status.cpu_ticks;
	}
	return ids.count > 0 && *cpu_ticks == earlier_ticks;
}

void workload_kill(const struct cgroup *group)
{
	auto_strings ids = {0};

	cgroup_list_threads(group, "workload", &ids, &(struct error){0});
	for (size_t i = 0; i < ids.count; i++) {
		auto_close int thread = open_thread(ids.items[i]);

		kernel_signal(thread, SIGKILL);
	}
}
