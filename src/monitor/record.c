#include "monitor/record.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"

#define RECORD_SIZE_MAX (256 * KIB)
/* It comes last, so it also shows that the record is whole. */
#define VERSION_NAME "version"
#define VERSION 1

int record_read(const char *path, struct strings *record, struct error *err)
{
	auto_buffer text = {0};

	if (file_read(AT_FDCWD, path, &text, RECORD_SIZE_MAX, err) < 0)
		return -1;
	strings_split(record, buffer_text(&text), "\n");

	uint64_t version = record_number(record, VERSION_NAME);
	if (version == 0)
		return error_set(err, ERROR_NOT_FOUND, "%s is unfinished", path);
	if (version > VERSION)
		return error_set(err, ERROR_UNSUPPORTED, "%s was written by a newer Cubby; upgrade this one", path);
	return 0;
}

int record_write(const char *path, const struct strings *record, struct error *err)
{
	auto_buffer text = {0};

	for (size_t i = 0; i < record->count; i++)
		buffer_printf(&text, "%s\n", record->items[i]);
	buffer_printf(&text, "%s=%d\n", VERSION_NAME, VERSION);
	/* ext4 starts to write at once when a file is truncated or renamed over, which a new file is spared. */
	unlink(path);
	return file_write(AT_FDCWD, path, text.data, text.size, 0600, err);
}

int record_replace(const char *path, const struct strings *record, struct error *err)
{
	auto_free char *aside = xasprintf("%s.new", path);

	if (record_write(aside, record, err) < 0)
		return -1;
	return rename(aside, path) < 0 ? error_errno(err, "replace %s", path) : 0;
}

void record_set_number(struct strings *record, const char *name, uint64_t value)
{
	auto_free char *text = xasprintf("%" PRIu64, value);

	variables_set(record, name, text);
}

uint64_t record_number(const struct strings *record, const char *name)
{
	return strtoull(record_text(record, name), NULL, 10);
}

const char *record_text(const struct strings *record, const char *name)
{
	const char *value = variables_get(record, name);

	return value ? value : "";
}
