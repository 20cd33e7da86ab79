/*
 * Pools of spare sandboxes, one for each shape in steady use, under one memory budget. Any thread may call these.
 *
 * A spare is used once. Nothing but the pools knows of it, so it counts against no quota and holds no template,
 * and recovery removes those of a server that crashed like any sandbox without a record.
 */
#pragma once

#include "sandbox/spare.h"

struct pools;

struct pools *pools_open(struct manager *manager);
int pools_start(struct pools *pools, struct error *err);
/* Destroys the spares, and makes no more. */
void pools_stop(struct pools *pools);
void pools_close(struct pools *pools);

/* A spare for a sandbox with this record, or NULL. If the host `can_relimit`, its shape may be only akin. */
struct spare *pools_claim(struct pools *pools, const struct sandbox_record *record, bool can_relimit);
/* Says that such a sandbox was made, from a spare or not. */
void pools_note_demand(struct pools *pools, const struct sandbox_record *record, bool can_relimit);
/* Says what such a sandbox did first. */
void pools_note_first_use(struct pools *pools, const struct sandbox_record *record, readiness use);
/* Returns once no spare has the layer. */
void pools_release_layer(struct pools *pools, const char *layer);
