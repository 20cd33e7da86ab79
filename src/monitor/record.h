/* The monitor's own small files: lines of NAME=VALUE, read into a list of variables. */
#pragma once

#include <stdint.h>

#include "base/strings.h"

/* Fails with ERROR_NOT_FOUND if the file is absent or was not written to its end. */
int record_read(const char *path, struct strings *record, struct error *err);
/* Does not wait for the disk. */
int record_write(const char *path, const struct strings *record, struct error *err);
/* For one that others may be reading: it is never absent. */
int record_replace(const char *path, const struct strings *record, struct error *err);

void record_set_number(struct strings *record, const char *name, uint64_t value);
/* 0 if absent. */
uint64_t record_number(const struct strings *record, const char *name);
/* "" if absent. */
const char *record_text(const struct strings *record, const char *name);
