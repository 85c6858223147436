#include "libcommon/base/nearest.h"
#include "tests/unit/unit.h"

static const char *nearest_to(const char *word)
{
	static const char *const names[] = { "xas_find", "xfs_file_read_iter", "vfs_readv_all",
					     "vfs_read" };
	struct nearest nearest = { .wanted = word };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		nearest_offer(&nearest, names[i]);
	return nearest.best ?: "nothing";
}

TEST(the_nearest_name_mends_a_slip_or_finishes_the_word)
{
	ck_assert_str_eq(nearest_to("vfs_raed"), "vfs_read");
	ck_assert_str_eq(nearest_to("vfs_rea"), "vfs_read");
	ck_assert_str_eq(nearest_to("xfs_fil"), "xfs_file_read_iter");
	ck_assert_str_eq(nearest_to("schedule"), "nothing");
}
