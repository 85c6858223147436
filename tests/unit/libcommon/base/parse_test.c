#include "libcommon/base/parse.h"
#include "tests/unit/unit.h"

TEST(sizes_and_durations_are_taken_whole_or_not_at_all)
{
	uint64_t value;
	ck_assert(parse_size("1.5M", &value) && value == 1572864);
	ck_assert(parse_duration("250ms", &value) && value == 250000000);
	ck_assert(!parse_size("10x", &value) && !parse_size("", &value));
	ck_assert(!parse_duration("-1", &value) && !parse_duration("1e9", &value));
}
