/*
 * A sandbox's disk as a sparse ext4 image on a loop device, which is a hard limit. It has no journal, so it is
 * checked after a power cut.
 *
 * The loop device holds a lock on the image, and lets go of both when its last user has gone. So an image is never
 * attached twice, nor checked while mounted.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

/*
 * Barriers are off, since a sandbox's own fsync() is promised nothing: pausing syncs the image from outside. Reading
 * ahead would cost each sandbox a megabyte, for tables that most never touch.
 */
#define IMAGE_MOUNT_OPTIONS "nobarrier,noinit_itable,no_prefetch_block_bitmaps,inode_readahead_blks=0,errors=remount-ro"

/* Formatting takes longer than all the rest of a start, so blank images of the latest sizes are kept in memory. */
struct blanks {
	struct blank {
		uint32_t size_mb; /* 0 for a free place */
		int fd;
	} kept[8];
	unsigned int next;
};

/* Returns a descriptor that is good until the next call. */
int blanks_find(struct blanks *blanks, uint32_t size_mb, struct error *err);
void blanks_free(struct blanks *blanks);

/* Fails with the cause and the remedy if this host cannot use images. */
int image_probe(struct error *err);

int image_create(int blank, const char *path, uint32_t size_mb, struct error *err);
/* Returns the loop device, to be kept open until it is mounted, and its path, which the caller frees. */
int image_attach(const char *path, char **device_path, struct error *err);
/* Both at once, which is quicker. */
int image_attach_new(int blank, const char *path, uint32_t size_mb, char **device_path, struct error *err);
/* A device starts on the host's page cache, so that a start waits for no disk. Left so, it would cache all twice. */
void image_go_direct(const char *path, int device);
/* Waits until the image is unmounted and detached. */
int image_await_idle(const char *path, struct error *err);
/* Checks and repairs the whole image: without barriers, its own mark of being clean proves nothing. */
int image_check(const char *path, struct error *err);
