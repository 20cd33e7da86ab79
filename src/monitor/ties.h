/*
 * A sandbox's ties to the outside, which CRIU cannot save: most of its mounts, the guest's listener and connections,
 * and the cgroup files that the guest holds. A dump names them in a record beside its images, and a restore gives CRIU
 * new ones in their place. No path that a sandbox could choose is among them.
 */
#pragma once

#include "monitor/criu.h"

/*
 * Whether the frozen guest has yet to accept a connection, or holds one that was made in the server's network, where
 * CRIU does not look.
 */
bool ties_have_new_connection(const struct box *box);

/* For the dump of a frozen sandbox. */
int ties_note(struct criu *criu, const struct box *box, struct strings *record, struct error *err);
/*
 * After the dump: takes out the connections that the server had closed. CRIU restores those itself, and if it is given
 * one, waits for ever to make its other end. Only the images can tell, as the server may close one at any moment.
 */
int ties_drop_closed(const char *images, struct strings *record, struct error *err);

/* For a restore: gives CRIU the mounts of the new tree at TREE_MOUNT_POINT. */
int ties_replace_mounts(struct criu *criu, const struct strings *record, struct error *err);
/* Gives it the descriptors of `launch`, and for each connection one that has been closed by its peer. */
int ties_replace_descriptors(struct criu *criu, struct launch *launch, const struct strings *record, struct error *err);
