/* What a sandbox's file tree is made of. */
#pragma once

#include "monitor/box.h"
#include "monitor/host.h"

/* Where a sandbox sees its BOX_PROGRAM. */
#define ROOTFS_PROGRAM "/dev/." LAUNCH_PROGRAM_NAME
#define ROOTFS_PARTS_MAX 2

/*
 * An overlay, and where on the disk it keeps its changes. The host's /usr is not a layer, which could show none of the
 * mounts within it; so the host template's /usr/local is an overlay of its own, of the layers' folders at that path.
 */
struct rootfs_part {
	const char *target;
	const char *changes;
	const char *scratch;
	uid_t owner;
	const char *covered;     /* NULL, or its entry that the host's is mounted on */
	const char *host_folder; /* see rootfs_host_folder() */
};

/* The root comes first. */
const struct rootfs_part *rootfs_parts(const struct box *box, size_t *count);
/* The host's folder that lies below the layers, or NULL. */
const char *rootfs_host_folder(const struct rootfs_part *part);

/*
 * Mounts the sandbox's disk, from `device` if it has an image, builds its tree and enters that. The caller is the
 * future guest, alone in a new mount namespace and already in its other namespaces.
 */
int rootfs_enter(const struct box *box, const struct host *host, const char *device, struct error *err);
/* The same without entering: the tree is at TREE_MOUNT_POINT. */
int rootfs_build(const struct box *box, const struct host *host, const char *device, struct error *err);

/* Brings what a live sandbox's tree shows of its memory and CPUs up to date. The caller has mounts of its own. */
int rootfs_follow_limits(const struct box *box, struct error *err);

/* Makes the parts' folders, on a disk that is mounted. */
int rootfs_prepare_disk(const struct box *box, const struct ids *ids, struct error *err);
/* Removes what the overlays of a folder disk left, without which they refuse to be mounted again. */
int rootfs_clear_scratch(const struct box *box, struct error *err);
