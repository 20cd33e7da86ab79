/*
 * The first half of the seccomp filter, which judges a call by its number alone, as syscalls.txt says.
 *
 * Linux compiles the filter again for every sandbox, in a time that grows with its length. libseccomp would spend an
 * instruction on each call, where this spends one on each run of numbers that fare alike.
 */
#pragma once

#include "base/buffer.h"

/* Adds BPF that returns for the calls that it refuses. The others go on to whatever is added next. */
void allow_list_compile(struct buffer *program);
