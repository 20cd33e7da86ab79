/* A sandbox's file tree, planned as a list of steps and then carried out in one place. */
#pragma once

#include "monitor/ids.h"
#include "monitor/overlay.h"

enum mount_kind {
	MOUNT_FILESYSTEM, /* of the type `source`, with `flags` and `options` */
	MOUNT_OVERLAY,
	MOUNT_BIND, /* the host's `source` and all that is mounted below it, read-only */
	MOUNT_HIDE, /* an empty file or folder over the target, if there is one */
	MOUNT_SEAL, /* the target becomes read-only */
	MOUNT_TEXT, /* a read-only file that holds `source`, over the target */
	MOUNT_LINK, /* not a mount: a symbolic link to `source` */
};

struct mount_step {
	enum mount_kind kind;
	const char *target; /* relative to the sandbox's root, which is "" and comes first */
	const char *source;
	unsigned long flags;
	const char *options;
	struct overlay *overlay; /* the plan takes it */
	bool optional;           /* passed over if the host lacks the source */
};

/* Owns copies of its steps' strings. */
struct mount_plan {
	struct mount_step *steps;
	size_t count;
};

void mount_plan_add(struct mount_plan *plan, struct mount_step step);
void mount_plan_free(struct mount_plan *plan);

/*
 * Builds the tree on the empty folder `root`. The caller is alone in a new mount namespace. No target is reached
 * through a link, as the tree may be hostile.
 */
int mount_plan_build(const struct mount_plan *plan, const char *root, const struct ids *ids, struct error *err);
/* Gives a MOUNT_TEXT of the tree at `root` another text, unless that step was passed over. */
int mounts_change_text(int root, const char *target, const char *text, struct error *err);
/* Makes it the caller's root, with nothing of the old one left. */
int mounts_enter(const char *root, struct error *err);
