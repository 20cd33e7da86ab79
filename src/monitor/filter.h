/*
 * The seccomp filter: the allow-list in syscalls.txt, and then rules that refuse some arguments of calls that are
 * allowed. It is made once, so a sandbox only has to load it.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

struct filter {
	struct buffer program;
	struct buffer set_id_refusals;
};

/* `watched_disk` also refuses fallocate(), which could fill the host's disk between two looks. */
int filter_compile(struct filter *filter, bool watched_disk, struct error *err);
void filter_free(struct filter *filter);

/* Needs CAP_SYS_ADMIN in the caller's user namespace, as it leaves no_new_privs unset for an image's own sudo. */
int filter_load(const struct filter *filter, struct error *err);
/* Refuses to make set-id files and devices besides. It needs the same, and comes first. */
int filter_load_set_id_refusals(const struct filter *filter, struct error *err);
/* Makes every change of user, groups or owner succeed and do nothing; see ids.h. It needs the same. */
int filter_load_single_id(struct error *err);
