#include "report/output/escape.h"
#include "tests/unit/unit.h"

static void assert_escapes(void (*escape)(struct buffer *, const char *), const char *text,
			   const char *expected)
{
	AUTO_BUFFER struct buffer out = { 0 };
	escape(&out, text);
	ck_assert_str_eq(buffer_text(&out), expected);
}

TEST(a_spreadsheet_sees_text_and_no_formula)
{
	assert_escapes(escape_csv, "=cmd()", "\"'=cmd()\"");
	assert_escapes(escape_csv, " @SUM(1)", "\"' @SUM(1)\"");
	assert_escapes(escape_csv, "\t=1", "\\x09=1");
	assert_escapes(escape_csv, "a;=1", "\"a;=1\"");
	assert_escapes(escape_csv, "map<a, \"b\">", "\"map<a, \"\"b\"\">\"");
	assert_escapes(escape_csv, "", "");
}

TEST(json_markup_and_folded_keep_their_syntax)
{
	assert_escapes(escape_json, "\"é\\\xff", "\"\\\"é\\\\\\\\xff\"");
	assert_escapes(escape_json, NULL, "null");
	assert_escapes(escape_markup, "</script>&'\"", "&lt;/script&gt;&amp;&#39;&quot;");
	assert_escapes(escape_folded, "Ljava/lang/String;::get\n", "Ljava/lang/String:::get\\x0a");
}
