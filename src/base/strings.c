#include "base/strings.h"

#include <string.h>

#include "base/buffer.h"

void strings_free(struct strings *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct strings){0};
}

void strings_add_owned(struct strings *list, char *text)
{
	/* The room doubles whenever the count reaches a power of two, so no capacity is kept. */
	if ((list->count & (list->count - 1)) == 0)
		list->items = xreallocarray(list->items, list->count * 2 + 2, sizeof(char *));
	list->items[list->count++] = text;
	list->items[list->count] = NULL;
}

void strings_add(struct strings *list, const char *text)
{
	strings_add_owned(list, xstrdup(text));
}

void strings_add_all(struct strings *list, const struct strings *more)
{
	for (size_t i = 0; i < more->count; i++)
		strings_add(list, more->items[i]);
}

void strings_split(struct strings *list, const char *text, const char *separators)
{
	for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
		size_t length = strcspn(text, separators);

		strings_add_owned(list, xstrndup(text, length));
		text += length;
	}
}

bool strings_contain(const struct strings *list, const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i], text) == 0)
			return true;
	return false;
}

static int compare_items(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

bool strings_equal(const struct strings *a, const struct strings *b)
{
	for (size_t i = 0; i < MIN(a->count, b->count); i++)
		if (strcmp(a->items[i], b->items[i]) != 0)
			return false;
	return a->count == b->count;
}

void strings_sort(struct strings *list)
{
	if (list->count > 1)
		qsort(list->items, list->count, sizeof(char *), compare_items);
}

void strings_sort_unique(struct strings *list)
{
	size_t kept = 0;

	strings_sort(list);
	for (size_t i = 0; i < list->count; i++) {
		char *item = take_ptr(list->items[i]);

		if (kept > 0 && strcmp(item, list->items[kept - 1]) == 0)
			free(item);
		else
			list->items[kept++] = item;
	}
	list->count = kept;
}

char *strings_join(const struct strings *list, const char *separator)
{
	struct buffer joined = {0};

	for (size_t i = 0; i < list->count; i++)
		buffer_printf(&joined, "%s%s", i > 0 ? separator : "", list->items[i]);
	return buffer_take(&joined);
}

char *const *strings_vector(const struct strings *list)
{
	static char *const empty[] = {NULL};

	return list->items ? list->items : empty;
}

static char **find_variable(const struct strings *variables, const char *name, size_t length)
{
	for (size_t i = 0; i < variables->count; i++)
		if (strncmp(variables->items[i], name, length) == 0 && variables->items[i][length] == '=')
			return &variables->items[i];
	return NULL;
}

static void put_variable(struct strings *variables, char *assignment)
{
	char **slot = find_variable(variables, assignment, strcspn(assignment, "="));

	if (!slot) {
		strings_add_owned(variables, assignment);
		return;
	}
	free(*slot);
	*slot = assignment;
}

const char *variables_get(const struct strings *variables, const char *name)
{
	size_t length = strlen(name);
	char **slot = find_variable(variables, name, length);

	return slot ? *slot + length + 1 : NULL;
}

void variables_set(struct strings *variables, const char *name, const char *value)
{
	put_variable(variables, xasprintf("%s=%s", name, value));
}

void variables_merge(struct strings *variables, const struct strings *later)
{
	for (size_t i = 0; i < later->count; i++)
		put_variable(variables, xstrdup(later->items[i]));
}
