#include "sandbox/pool_size.h"

#include "base/clock.h"

#define BURST_MS (10 * SECOND_MS)

/* One step at a time, so that the pause before a burst does not undo what the last one taught. */
void pool_size_note_claim(struct pool_size *size, bool fell_short, int64_t now_ms)
{
	int64_t gap = now_ms - size->last_claim;

	size->last_claim = now_ms;
	if (fell_short && size->depth < POOL_DEPTH_MAX)
		size->depth++;
	if (gap * (int64_t)size->burst > BURST_MS)
		size->burst--;
	else if (gap * (int64_t)(size->burst + 1) <= BURST_MS && size->burst < POOL_BURST_MAX)
		size->burst++;
}

void pool_size_note_unused(struct pool_size *size, size_t count)
{
	if (size->burst >= count)
		size->burst = count - 1;
	if (size->depth >= count && size->depth > POOL_DEPTH_MIN)
		size->depth--;
}
