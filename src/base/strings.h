/* A list of strings that owns them. `struct strings s = {0}` is an empty one. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

struct strings {
	char **items; /* ends with NULL once anything was added */
	size_t count;
};

void strings_free(struct strings *list);
#define auto_strings CLEANUP(strings_free) struct strings

void strings_add(struct strings *list, const char *text);
void strings_add_owned(struct strings *list, char *text);
void strings_add_all(struct strings *list, const struct strings *more);
/* Adds the non-empty runs of `text` between any of the `separators`. */
void strings_split(struct strings *list, const char *text, const char *separators);
bool strings_contain(const struct strings *list, const char *text);
bool strings_equal(const struct strings *a, const struct strings *b);
void strings_sort(struct strings *list);
/* Also drops repeats. */
void strings_sort_unique(struct strings *list);
char *strings_join(const struct strings *list, const char *separator);
/* The list as execve() takes it, never NULL. */
char *const *strings_vector(const struct strings *list);

/* For lists of NAME=VALUE. Setting a name replaces its earlier value. */
const char *variables_get(const struct strings *variables, const char *name);
void variables_set(struct strings *variables, const char *name, const char *value);
void variables_merge(struct strings *variables, const struct strings *later);
