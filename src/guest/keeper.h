/*
 * A keeper is the parent of one program. As a subreaper it inherits that program's orphans, so the whole tree stays
 * below it, to be found, killed and accounted for. It runs as root and outside the workload's limits, so neither a
 * user's `kill -9 -1` nor a lack of memory takes it. The guest has threads and buffers, which a fork would carry
 * along, so a keeper is a fresh run of the guest's program: all but the first, which is forked before there are any.
 * Only spawn.c talks to it.
 *
 * That run costs as much as the start of a small command. So a keeper whose tree is all gone waits a while for
 * another order.
 */
#pragma once

#include "guest/spawn.h"

#define KEEPER_PROGRAM_NAME "cubby-keeper"
#define KEEPER_SOCKET 3

enum {
	KEEPER_START = 1, /* an order -> KEEPER_STARTED, and later KEEPER_ENDED */
	KEEPER_STARTED,   /* u32 pid */
	KEEPER_SIGNAL,    /* u32 signal, u32 scope */
	KEEPER_ENDED,     /* a process_end, bool whether it waits for another order */
};

void keeper_order_put(struct message *message, const struct spawn *spawn, const struct launch *launch);
int keeper_main(void);
