#include "libcommon/linux/order.h"
#include "tests/unit/unit.h"

TEST(records_of_many_rings_come_out_once_by_time_and_then_by_arrival)
{
	enum {
		ROUNDS = 20,
		RINGS = 37,
		EACH = 5
	};
	static char records[ROUNDS * RINGS * EACH];
	struct order order = { 0 };
	struct order_item last = { 0 };
	size_t added = 0, released = 0;
	uint64_t seed = 1;
	for (uint64_t round = 1; round <= ROUNDS; round++) {
		for (int ring = 0; ring < RINGS; ring++)
			for (uint64_t i = 0, time = 100 * round; i < EACH; i++)
				order_add(&order, time += unit_random(&seed) % 50,
					  &records[added++]);
		const uint64_t up_to = round == ROUNDS ? UINT64_MAX : 100 * round + 99;
		size_t count;
		const struct order_item *items = order_release(&order, up_to, &count);
		for (size_t i = 0; i < count; last = items[i++])
			ck_assert(items[i].time_ns <= up_to && (items[i].time_ns > last.time_ns ||
								(items[i].time_ns == last.time_ns &&
								 items[i].record > last.record)));
		released += count;
	}
	ck_assert_uint_eq(released, added);
	order_deinit(&order);
}

TEST(a_release_includes_its_own_time)
{
	struct order order = { 0 };
	size_t count;
	order_release(&order, 5, &count);
	ck_assert_uint_eq(count, 0);
	order_add(&order, 6, NULL);
	order_add(&order, 5, NULL);
	ck_assert_uint_eq(order_release(&order, 5, &count)->time_ns, 5);
	ck_assert_uint_eq(count, 1);
	order_deinit(&order);
}
