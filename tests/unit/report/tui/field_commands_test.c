#include "tests/unit/report/tui/screen.h"
#include "tests/unit/small_fields.h"

static void open_fields(struct screen *screen, const char *options)
{
	AUTO_FREE char *path = small_fields_write(BRANCHES_WHOLE);
	open_file(screen, path, options);
}

TEST(the_sort_menu_offers_the_events_fields_and_a_mistyped_one_gets_the_nearest)
{
	AUTO_SCREEN struct screen screen;
	open_fields(&screen, "--event io");
	press(&screen, "s");
	assert_shows(&screen,
		     "field size.*\n.*field field.pid.*\n.*field name.*\n.*field duration");
	assert_hides(&screen, "instructions");
	press(&screen, DOWN "\n");
	assert_shows(&screen, "^=> 90.00% 90.00% ▸ 7\n 10.00% 10.00% ▸ 8$");
	press(&screen, "sssize,sym\n");
	assert_shows(&screen, "60.00% 512 ▸ ... main\n 40.00% 40.00% 4096 ▸");
	press(&screen, "sssiez\n");
	assert_shows(&screen, "did you mean size");
}

TEST(zooms_on_values_stack_hold_in_every_view_and_are_undone_one_by_one)
{
	AUTO_SCREEN struct screen screen;
	open_fields(&screen, "-s size");
	press(&screen, DOWN "=");
	assert_shows(&screen, "4 samples › where size == \"4096\"$");
	press(&screen, "ssfield.pid\n" DOWN "=");
	assert_shows(&screen, "1 sample › where size == \"4096\" && field.pid == \"8\"$");
	press(&screen, "2");
	assert_shows(&screen, "─ main 1 sample");
	press(&screen, ESC);
	assert_shows(&screen, "─ main 4 samples");
	press(&screen, "1g=");
	assert_shows(&screen, "3 samples › where");
	press(&screen, "=");
	assert_shows(&screen, "4 samples › where size == \"4096\"$");
	press(&screen, ESC);
	assert_shows(&screen, "10 samples$");
}

TEST(a_row_can_be_zoomed_on_any_text_on_a_missing_value_and_on_one_of_several_fields)
{
	AUTO_SCREEN struct screen screen;
	open_fields(&screen, "-s name");
	press(&screen, "=");
	assert_shows(&screen, "6 samples › where name");
	press(&screen, ESC "G=");
	assert_shows(&screen, "1 sample › where name == null");
	press(&screen, ESC "sssize,name\nG=");
	assert_shows(&screen, "1 Zoom into size == \"4096\".*\n.*2 Zoom into name == null");
	press(&screen, "1");
	assert_shows(&screen, "4 samples › where size");
	press(&screen, "s1=");
	assert_shows(&screen, "stands for no field's value");
}

TEST(a_wrong_expression_is_explained_in_the_footer_and_offered_for_correction)
{
	AUTO_SCREEN struct screen screen;
	open_fields(&screen, "--event io");
	press(&screen, "fsiez > 1\n");
	assert_shows(&screen, "^ unknown field 'siez'; did you mean size");
	press(&screen, "f\025size >\n");
	assert_shows(&screen, "^ expected .* at the end");
	assert_shows(&screen, "10 samples$");
	press(&screen, "f 512\n");
	assert_shows(&screen, "4 samples › where size > 512$");
}

TEST(an_expression_and_a_weight_from_the_command_line_are_shown_and_can_be_lifted)
{
	AUTO_SCREEN struct screen screen;
	open_fields(&screen, "--where size>512 --weight duration -s field.pid");
	assert_shows(&screen, "› where size>512 › weight duration$");
	press(&screen, "u\n");
	assert_shows(&screen, "^=> 64.00% .* 8$");
	press(&screen, "u\n");
	assert_shows(&screen, "10 samples$");
	assert_shows(&screen, "90.00% 90.00% ▸ 7$");
}

TEST(a_chosen_weight_brings_its_summary_and_its_histogram_at_80_columns)
{
	AUTO_SCREEN struct screen screen;
	open_fields(&screen, "-s size");
	press(&screen, "WG\n");
	assert_shows(&screen, "Count Sum Mean Median P99 Max size\n"
			      "=> 94.00% 4 94.0 us 23.5 us 10.0 us 64.0 us 64.0 us ▸ 4096$");
	press(&screen, "D");
	assert_shows(&screen, "Mean 23.5 us 10.0 us");
	assert_shows(&screen, "8.19 us - 16.4 us 3 ▇+ │\n.*32.8 us 0 │\n.*32.8 us - 65.5 us 1 ▇");
	assert_hides(&screen, "1.02 us");
	press(&screen, ESC ESC);
	assert_hides(&screen, "weight|Median");
	press(&screen, "S\n");
	assert_shows(&screen, "60.00% 6 3,072 512 512 512 512 ▸ 512$");
	press(&screen, "Sn");
	assert_hides(&screen, "Median");
}

TEST(on_a_narrow_screen_the_names_stay_and_the_last_measures_move_to_a_window)
{
	AUTO_SCREEN struct screen screen;
	open_fields(&screen, "--weight duration");
	screen.canvas.width = 58;
	draw(&screen);
	assert_shows(&screen, "^=> 100.00% 10 100 us 10.0 us ▸ ... main$");
	assert_shows(&screen, "Self Count Sum Mean Symbol");
	assert_shows(&screen, "D: 3 more");
}

TEST(what_another_event_lacks_is_set_aside_with_a_word_and_comes_back)
{
	AUTO_SCREEN struct screen screen;
	open_fields(&screen, "-s size --where pid==8&&size>1 --weight duration");
	press(&screen, "{");
	assert_shows(&screen, "instructions 2/4, 10 samples$");
	assert_shows(&screen, "set aside: key size, where pid==8&&size>1, weight dur");
	assert_shows(&screen, "^=> 100.00% 100.00% app ▸ ... loop$");
	press(&screen, "}}");
	assert_shows(&screen, "This event has no samples");
	press(&screen, "{");
	assert_shows(&screen, "› where pid==8&&size>1 › weight duration$");
	assert_shows(&screen, "64.0 us ▸ 4096$");
}

TEST(x_puts_the_group_beside_the_table_and_the_code)
{
	AUTO_SCREEN struct screen screen;
	open_fields(&screen, "");
	assert_hides(&screen, "IPC");
	press(&screen, "x");
	assert_shows(&screen,
		     "instructions IPC .*\n=> 100.00% 100.00% 100.00% 2.00 app ▸ ... loop");
	press(&screen, "a");
	assert_shows(&screen,
		     "loop self 100.00%, total 100.00%; IPC 2.00\n Self instructions Taken");
	assert_shows(&screen, "50.00% 75.00% f .*decl");
	press(&screen, "x");
	assert_hides(&screen, "IPC|75.00%");
	press(&screen, "q}}x");
	assert_shows(&screen, "No other event was recorded together");
}

TEST(the_code_view_has_the_shares_of_branches_and_explains_them)
{
	AUTO_SCREEN struct screen screen;
	open_fields(&screen, "");
	press(&screen, "a]");
	assert_shows(&screen, "Self Taken Mispredicted");
	assert_shows(&screen, "^=> 25.0% of 80 50.0% of 20 8 .*je L2");
	press(&screen, "D");
	assert_shows(&screen, "50.0% of 20 Mispredicted");
	assert_shows(&screen, "share of the taken ones");
}

TEST(rows_of_branches_have_their_mispredictions_and_lead_to_the_code_of_their_source)
{
	AUTO_SCREEN struct screen screen;
	open_fields(&screen, "-b");
	assert_shows(&screen, "230 branches$");
	assert_shows(&screen, "Mispred.*\n=> 39.13% 39.13% 11.11% app loop ▸ loop$");
	press(&screen, "a");
	assert_shows(&screen, "leave it out for taken shares");
	assert_shows(&screen, "20 50.0% of 20 8 .*je L2");
}

TEST(a_diff_can_be_zoomed_on_a_value_and_says_if_the_base_lacks_the_field)
{
	AUTO_FREE char *base = small_fields_write(BRANCHES_FILTERED);
	AUTO_FREE char *options = xasprintf("--diff %s -s size --where size>512", base);
	AUTO_SCREEN struct screen screen;
	open_fields(&screen, options);
	press(&screen, "=");
	assert_shows(&screen, "where size>512 && size == \"4096\"");
	assert_shows(&screen, "4 to 4 samples");

	AUTO_FREE char *plain = small_kernel_write(SMALL_WHOLE);
	AUTO_FREE char *against_plain = xasprintf("--diff %s", plain);
	AUTO_SCREEN struct screen other;
	open_fields(&other, against_plain);
	press(&other, "finstructions > 1\n");
	assert_shows(&other, "The base lacks");
}
