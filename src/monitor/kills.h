/*
 * Killing a sandbox. The monitor itself ends the processes, and answers once they are gone. Unmounting, and removing
 * the cgroups and files, are left to a burial: a job that comes a little later, for all that were killed meanwhile.
 */
#pragma once

#include "monitor/fleet.h"

/* Unless it fails, the fleet answers `client` with an empty MONITOR_DESTROY or an error. */
int kills_begin(struct fleet *fleet, struct box *box, int client, struct error *err);
/* For a box that is being killed, once its guest has ended. */
void kills_answer(struct box *box);

/* Starts the burial if that is due. */
void kills_tend(struct fleet *fleet);
int64_t kills_next_duty(const struct fleet *fleet);
