#include "libcommon/base/kinds.h"

#include "tests/unit/unit.h"

TEST(every_kind_of_object_has_a_row_of_traits_under_a_name_of_its_own)
{
	for (enum object_kind kind = 0; kind < OBJECT_KIND_COUNT; kind++) {
		ck_assert_ptr_nonnull(object_traits[kind].name);
		for (enum object_kind other = 0; other < kind; other++)
			ck_assert_str_ne(object_traits[kind].name, object_traits[other].name);
	}
}
