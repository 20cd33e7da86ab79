/* Children of the monitor. It has one thread, so all that is slow runs in one of these. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/*
 * Like fork(). The child has only the standard streams and the descriptors in `keep`, which may hold -1. It dies
 * with the monitor, so that it never races the next one's recovery. It ends with job_exit().
 */
pid_t job_fork(const int *keep, size_t count, struct error *err);
/*
 * Closes all but the standard streams and these, or exits. A caller that shares its table of descriptors gets one of
 * its own, for which those above the last kept cost nothing.
 */
void job_close_all_but(const int *keep, size_t count);
/* Gives a lasting descriptor a high number if it can, which leaves the low ones to those that children keep. */
void job_put_aside(int *fd);
/* Logs `err` if `result` is negative. */
_Noreturn void job_exit(int result, const struct error *err);

/* Programs without a path are looked for in the system's own folders, whatever PATH says. */
char *program_find(const char *name);
bool program_exists(const char *name);
/* Waits for a program, and fails with what it printed if its status is above `worst_status`. */
int program_run(const char *const *argv, int worst_status, struct error *err);
