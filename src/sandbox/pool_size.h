/* How many spares a pool should have, by what has happened to it. It does no locking. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define POOL_DEPTH_MIN 2
#define POOL_DEPTH_MAX 16
#define POOL_BURST_MAX 64

struct pool_size {
	size_t depth; /* what it has been found to need; 0 until its shape is in steady use */
	size_t burst; /* about as many as are claimed in ten seconds; any beyond `depth` are a luxury */
	int64_t last_claim;
};

/* `fell_short` if the claim found no spare, or none as ready as it should be. */
void pool_size_note_claim(struct pool_size *size, bool fell_short, int64_t now_ms);
/* One of the `count` that it has was not needed in all its life. */
void pool_size_note_unused(struct pool_size *size, size_t count);
