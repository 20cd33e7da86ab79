#include "base/clock.h"
#include "base/memory.h"
#include "sandbox/pool_size.h"
#include "unit.h"

static void claim_every(struct pool_size *size, int64_t gap_ms, int count, bool fell_short)
{
	for (int i = 0; i < count; i++)
		pool_size_note_claim(size, fell_short, size->last_claim + gap_ms);
}

static void only_a_shortfall_deepens_a_pool(void **state)
{
	struct pool_size size = {POOL_DEPTH_MIN};

	claim_every(&size, 1, 100, false);
	assert_int_equal(size.depth, POOL_DEPTH_MIN);
	claim_every(&size, MINUTE_MS, 3, true);
	assert_int_equal(size.depth, POOL_DEPTH_MIN + 3);
	claim_every(&size, MINUTE_MS, 100, true);
	assert_int_equal(size.depth, POOL_DEPTH_MAX);
}

static void the_burst_follows_the_pace_up_and_down(void **state)
{
	struct pool_size size = {POOL_DEPTH_MIN};
	uint64_t seed = 1;

	for (int round = 0; round < 200; round++) {
		int64_t gap = 1 + random_below(&seed, 1 << random_below(&seed, 16));

		claim_every(&size, gap, POOL_BURST_MAX, false);
		assert_int_equal(size.burst, MIN(10 * SECOND_MS / gap, POOL_BURST_MAX));
	}
}

static void a_pause_costs_a_burst_one_spare(void **state)
{
	struct pool_size size = {POOL_DEPTH_MIN, POOL_BURST_MAX};

	claim_every(&size, MINUTE_MS, 1, false);
	assert_int_equal(size.burst, POOL_BURST_MAX - 1);
}

static void unused_spares_are_not_replaced_down_to_the_least(void **state)
{
	struct pool_size size = {5, POOL_BURST_MAX};

	for (size_t count = 20; count > POOL_DEPTH_MIN; count--) {
		pool_size_note_unused(&size, count);
		assert_int_equal(MAX(size.depth, size.burst), count - 1);
	}
	pool_size_note_unused(&size, POOL_DEPTH_MIN);
	assert_int_equal(size.depth, POOL_DEPTH_MIN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_shortfall_deepens_a_pool),
		cmocka_unit_test(the_burst_follows_the_pace_up_and_down),
		cmocka_unit_test(a_pause_costs_a_burst_one_spare),
		cmocka_unit_test(unused_spares_are_not_replaced_down_to_the_least),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
