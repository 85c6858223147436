#include "report/output/views.h"
#include "tests/unit/small_fields.h"
#include "tests/unit/small_kernel.h"
#include "tests/unit/unit.h"

static char *page(const char *options)
{
	AUTO_FREE char *path = small_fields_write(BRANCHES_WHOLE);
	AUTO_RUN struct small_run run;
	small_run_start(&run, "--export html %s %s", options, path);
	char *text = NULL;
	size_t size = 0;
	struct output output = { .file = open_memstream(&text, &size),
				 .options = run.request.view,
				 .selection = run.invocation.main.selection,
				 .catalog = replay_catalog(run.invocation.main.replay) };
	html_write(&output);
	ck_assert(output_flush(&output));
	fclose(output.file);
	buffer_deinit(&output.text);
	return text;
}

#define assert_holds(text, part) ck_assert_msg(strstr(text, part), "no %s", part)

TEST(the_table_and_the_listings_have_the_group_and_the_branches)
{
	AUTO_FREE char *text = page("--group");
	assert_holds(text, "\"measures\":[\"instructions\",\"IPC\"]");
	assert_holds(text, "[\"2.00\",2.0000]");
	assert_holds(text, "\"25.0% of 80\",\"50.0% of 20\"]");
}

TEST(a_summary_has_units_to_read_and_plain_numbers_to_sort_by)
{
	AUTO_FREE char *text = page("--weight duration -s name");
	assert_holds(text, "In all: duration: count 10, sum 100 us, mean 10.0 us, median 1.00 us");
	assert_holds(text, "[\"64.0 us\",64000.0000]");
	ck_assert_ptr_null(strstr(text, SMALL_FIELDS_NAME));
	assert_holds(text, "\\u003cb>");
}

TEST(rows_of_branches_have_their_mispredictions)
{
	AUTO_FREE char *text = page("-b");
	assert_holds(text, "\"measures\":[\"Mispred.\"]");
	assert_holds(text, "[\"11.11%\",");
}

TEST(a_page_without_such_options_has_no_measures)
{
	AUTO_FREE char *text = page("--event io");
	ck_assert_ptr_null(strstr(text, "\"table\":"));
	ck_assert_ptr_null(strstr(text, "In all"));
}
