#include "libcommon/base/text.h"
#include "tests/unit/unit.h"

static const char *nearest_to(const char *word)
{
	static const char *const names[] = { "xas_find", "xfs_file_read_iter", "vfs_readv_all",
					     "vfs_read" };
	struct nearest nearest = { .wanted = word };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		text_offer_nearest(&nearest, names[i]);
	return nearest.best ?: "nothing";
}

TEST(the_nearest_name_mends_a_slip_or_finishes_the_word)
{
	ck_assert_str_eq(nearest_to("vfs_raed"), "vfs_read");
	ck_assert_str_eq(nearest_to("vfs_rea"), "vfs_read");
	ck_assert_str_eq(nearest_to("xfs_fil"), "xfs_file_read_iter");
	ck_assert_str_eq(nearest_to("schedule"), "nothing");
}

TEST(control_codes_and_broken_utf8_are_spelt_out)
{
	AUTO_BUFFER struct buffer out = { 0 };
	text_put_safe(&out, "\xc3\xa9\033[m\xc2\x9b\xc0\xaf\xe2");
	ck_assert_str_eq(buffer_text(&out), "\xc3\xa9\\x1b[m\\xc2\\x9b\\xc0\\xaf\\xe2");
}

TEST(sizes_and_durations_are_taken_whole_or_not_at_all)
{
	uint64_t value;
	ck_assert(text_parse_size("1.5M", &value) && value == 1572864);
	ck_assert(text_parse_duration("250ms", &value) && value == 250000000);
	ck_assert(!text_parse_size("10x", &value) && !text_parse_size("", &value));
	ck_assert(!text_parse_duration("-1", &value) && !text_parse_duration("1e9", &value));
}
