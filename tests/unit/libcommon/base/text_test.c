#include "libcommon/base/text.h"
#include "tests/unit/unit.h"

TEST(control_codes_and_broken_utf8_are_spelt_out)
{
	AUTO_BUFFER struct buffer out = { 0 };
	text_put_safe(&out, "\xc3\xa9\033[m\xc2\x9b\xc0\xaf\xe2");
	ck_assert_str_eq(buffer_text(&out), "\xc3\xa9\\x1b[m\\xc2\\x9b\\xc0\\xaf\\xe2");
}
