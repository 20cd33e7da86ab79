/*
 * The slow steps in a sandbox's life. They run in jobs, so they change its files and processes but never the box.
 * Each can be done again after it was cut short.
 */
#pragma once

#include "monitor/box.h"

/* Freezes without waiting for the disk. The caller thaws, even after a failure. */
int lifecycle_hold(const struct box *box, struct error *err);
/* A failure leaves the sandbox running. */
int lifecycle_freeze(const struct box *box, struct error *err);
int lifecycle_thaw(const struct box *box, struct error *err);

/* Ends the processes and removes all that the latest start made. */
int lifecycle_end(const struct box *box, struct error *err);
/* The same, and then waits until the files are on disk. */
int lifecycle_stop(const struct box *box, struct error *err);
/* Readies a stopped sandbox's disk for another start. */
int lifecycle_check(const struct box *box, struct error *err);
/* Kills the processes, and does not wait for their end. All that is left is rubbish, for lifecycle_discard() or the
 * next monitor. */
int lifecycle_condemn(const struct box *box, struct error *err);
/* Ends the sandbox, and moves its files to the trash. */
int lifecycle_discard(const struct box *box, struct error *err);

/* Moves a folder out of the way at once, for trash_empty() to delete. */
int trash_put(const char *path, struct error *err);
/* Confines the caller to the trash for good. */
int trash_empty(struct error *err);
