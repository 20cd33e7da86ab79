/* A sandbox that was started before anyone asked for it. It has no record, no place in the table and no gateway. */
#pragma once

#include "sandbox/sandbox.h"
#include "wire/readiness.h"

struct manager;

struct spare {
	struct sandbox *box;
	readiness ready;
	int64_t bytes;   /* of the host's memory */
	uint64_t cpu_us; /* what getting ready took, which is not its user's */
	uint64_t host_stamp;

	/* The pool's own. */
	struct list link;
	bool is_busy;
	int64_t expiry;
};

/* What Linux keeps for a sandbox, with its guest. */
#define SPARE_BARE_BYTES ((int64_t)(2 * MIB))

/*
 * A shape is what a sandbox must know in order to start: its owner, layers, limits, user, folder and start-up
 * variables. It is all that a spare learns of the sandboxes before it.
 */
void shape_of(struct sandbox_record *shape, const struct sandbox_record *record);
bool shapes_equal(const struct sandbox_record *a, const struct sandbox_record *b);
/* Whether they differ at most in memory, CPUs and processes, which a bare spare can be given later. */
bool shapes_are_akin(const struct sandbox_record *a, const struct sandbox_record *b);

struct spare *spare_new(struct manager *manager, const struct sandbox_record *shape);
int spare_start(struct spare *spare, struct error *err);
/* Returns the connection on which spare_await_kernel() waits. Shutting it down ends the wait. */
int spare_begin_kernel(const struct spare *spare, readiness ready, struct error *err);
/* Gives what the spare then takes of the host's memory. */
int spare_await_kernel(struct spare *spare, int connection, int64_t *bytes, struct error *err);

/* False if it died, or if the host's packages have changed under it. */
bool spare_is_fresh(const struct spare *spare);
/* For a sandbox whose shape is akin to its own. After a failure, it must be destroyed. */
int spare_take_limits(struct spare *spare, const struct sandbox_settings *settings, struct error *err);
/* Gives its id and its processes to a sandbox that is being made, and frees it, even if that fails. */
int spare_become(struct spare *spare, struct sandbox *box, struct error *err);
/* Leaves it to be freed. */
void spare_destroy(struct spare *spare);
void spare_free(struct spare *spare);
