/*
 * A sandbox, as the monitor keeps it. The monitor works in the state folder, where sandboxes/ID holds:
 *
 *   spec         its layers, limits and shares. Written last and removed first: a folder without one is rubbish.
 *   disk.img     what it wrote, if the host has images
 *   device       a link to the image's loop device, as of the latest start
 *   disk/        what it wrote, if the host has none
 *   run          from before a start until all is cleaned up: the host's boot and the cgroups
 *   guest        the guest's process, written before that may do anything
 *   guest.sock   where the guest listens
 *   door/        under gVisor, where the guest makes that socket
 *   frozen       present from before it is frozen until after it is thawed
 *   owners       as long as run, if it may write folders of the host: whose those are
 *   applied/     what it changed in its copies of host folders, as far as that was written back
 *   program      if CRIU may save it: a hard link to the guest that it runs
 *   memory/      its processes, while they are on disk
 *   disk-usage   the latest measurement of a watched folder
 *
 * Each file precedes what it describes, so that a monitor killed at any point leaves enough for the next.
 */
#pragma once

#include <sched.h>

#include "base/list.h"
#include "monitor/cgroup.h"

#define BOXES_FOLDER "sandboxes"
#define TRASH_FOLDER MONITOR_FOLDER "/trash"
/* Where an image is mounted, and where a tree is put together. All sandboxes use them, each in a namespace of its own.
 */
#define IMAGE_MOUNT_POINT MONITOR_FOLDER "/disk"
#define TREE_MOUNT_POINT MONITOR_FOLDER "/root"

#define BOX_SPEC "spec"
#define BOX_IMAGE "disk.img"
#define BOX_DEVICE "device"
#define BOX_DISK "disk"
#define BOX_RUN "run"
#define BOX_GUEST "guest"
#define BOX_PROGRAM "program"
#define BOX_SOCKET "guest.sock"
#define BOX_DOOR "door"
#define BOX_FROZEN "frozen"
#define BOX_OWNERS "owners"
#define BOX_APPLIED "applied"
#define BOX_DISK_USAGE "disk-usage"

/* Of a live sandbox's image, in bytes; see growth.h. */
struct growth {
	uint64_t used;      /* as the sandbox sees it */
	uint64_t unwritten; /* the part of that which has yet to reach the host's disk */
	uint64_t ample;     /* `used` when the host last had ample room */
	uint64_t hollow;    /* what was allocated but never written before the latest start */
};

struct box {
	struct list link;
	struct list in_bucket;
	char id[MONITOR_ID_MAX + 1];
	struct monitor_spec spec;
	bool has_image;
	bool lacks_image;   /* which its first start makes */
	bool is_being_made; /* other requests for it wait */
	struct kill *kill;  /* kills.c's, until its burial starts; they wait for that too */
	pid_t job;          /* the one that is changing the sandbox, or 0; other requests for it wait */
	bool was_on_disk;   /* before that job, which may so leave its memory in the trash */

	/* Of the latest start. The handles are open only while the guest lives. */
	struct monitor_handles handles;
	pid_t pid;
	uint32_t owner;   /* the id, within the range, that the kernel charges this sandbox's counts to */
	char *host_layer; /* or NULL */
	bool is_savable;  /* it was started so that CRIU can save it */
	bool on_gvisor;
	int64_t cached_until; /* when its image is due to go direct; 0 if it is not */
	cpu_set_t cpus;       /* known only to the process that chose them */
	struct cgroup cgroup;
	struct growth growth;
};

struct box_path {
	char text[MONITOR_ID_MAX + 64];
};

struct box_path box_path(const struct box *box, const char *name);
/* Of `name` on its disk. For an image, that takes disk_reach() or disk_mount() first. */
struct box_path box_disk_path(const struct box *box, const char *name);
bool box_has(const struct box *box, const char *name);

struct box *box_new(const char *id);
void box_free(struct box *box);
DEFINE_CLEANUP(struct box *, box_free)

/* Reads what an earlier monitor left, and takes hold of the guest if that lives. Gives NULL for a newer format. */
struct box *box_load(const char *id, struct error *err);
/* Takes hold of a guest that a job has started, if that lives. */
int box_adopt(struct box *box, struct error *err);
int box_save_spec(const struct box *box, struct error *err);
int box_save_run(const struct box *box, struct error *err);
int box_save_guest(const struct box *box, struct error *err);

static inline bool box_is_live(const struct box *box)
{
	return box->handles.pidfd >= 0;
}

static inline bool box_is_busy(const struct box *box)
{
	return box->job || box->is_being_made || box->kill;
}

/* Whether its layers and volumes must stay. */
bool box_is_wanted(const struct box *box);
enum monitor_state box_state(const struct box *box);
/* Opens a folder, such as "proc", in the root of a live sandbox's first process. */
int box_open_inside(const struct box *box, const char *name, struct error *err);
/* Opens its mount namespace. Gives -1 if it has none any more. */
int box_open_mounts(const struct box *box);
/* Opens the root of its files. */
int box_open_tree(const struct box *box, struct error *err);
