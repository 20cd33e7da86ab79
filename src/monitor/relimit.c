#include "monitor/relimit.h"

#include "monitor/rootfs.h"
#include "monitor/worker.h"

static int bind_to_cpus(const struct box *box, struct error *err)
{
	auto_strings threads = {0};

	if (cgroup_list_threads(&box->cgroup, "guest", &threads, err) < 0)
		return -1;
	for (size_t i = 0; i < threads.count; i++)
		if (sched_setaffinity((pid_t)strtol(threads.items[i], NULL, 10), sizeof(box->cpus), &box->cpus) < 0 &&
		    errno != ESRCH)
			return error_errno(err, "choose the sandbox's CPUs");
	return 0;
}

/* Without root, changing a mount takes a mount namespace of the job's own. */
static int apply_limits(const struct box *box, struct error *err)
{
	if (cgroup_relimit(&box->cgroup, &box->spec.limits, err) < 0 || bind_to_cpus(box, err) < 0 ||
	    worker_prepare(err) < 0 || rootfs_follow_limits(box, err) < 0)
		return -1;
	return box_save_spec(box, err);
}

int answer_relimit(struct request *request, struct error *err)
{
	struct host *host = &request->fleet->host;
	struct box *box = request->box;
	struct monitor_spec wanted = box->spec; /* borrows the rest */

	monitor_get_limits(request->message, &wanted.limits);
	if (message_check(request->message, err) < 0 || monitor_spec_check(&wanted, err) < 0)
		return -1;
	if (!box->cgroup.folders[CONTROLLER_PIDS] || box->on_gvisor || box->spec.shares.count > 0 ||
	    wanted.limits.disk_mb != box->spec.limits.disk_mb)
		return error_set(err, ERROR_UNSUPPORTED, "sandbox %s can get those limits only as it starts", box->id);
	box->spec.limits = wanted.limits;
	host_pick_cpus(host, wanted.limits.cpu_count, &box->cpus);
	return fleet_start_job(box, apply_limits, request->client, MONITOR_RELIMIT, err);
}
