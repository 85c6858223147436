#include "libcommon/base/text.h"
#include "tests/unit/report/tui/screen.h"
#include "tests/unit/report/tui/small_waits.h"
#include "tests/unit/small_fields.h"

#include <glob.h>
#include <unistd.h>

static void open_screen(struct screen *screen, enum small_variant variant, const char *options)
{
	AUTO_FREE char *path = small_kernel_write(variant);
	open_file(screen, path, options);
}

TEST(functions_show_self_and_total_cost_and_open_into_callers_or_callees)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, SMALL_WHOLE, "");
	assert_shows(&screen,
		     "^=> 30.00% 30.00% .kernel. ▸ .k. fput\n 20.00% 60.00% .xfs. ▸ .k. xfs_read");
	press(&screen, DOWN "+");
	assert_shows(&screen, "▾ .k. xfs_read\n 20.00% .kernel. └─▾ vfs_read\n 20.00% app main\n");
	press(&screen, "c");
	assert_shows(&screen,
		     "xfs_read\n 30.00% 30.00% .kernel. ├─ fput\n 10.00% 10.00% .* └─ uncaptured");
	press(&screen, "C");
	assert_hides(&screen, "├");
	press(&screen, "Eo");
	assert_shows(&screen, "^=> (10.00% )?80.00% ");
}

TEST(any_sort_keys_can_be_chosen_and_wrong_ones_are_explained)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, SMALL_WHOLE, "");
	press(&screen, "sscomm,cpu\n");
	assert_shows(&screen, "80.00% 80.00% dd .*0\n 20.00% 20.00% node .*1");
	press(&screen, DOWN "t");
	assert_shows(&screen, "20 samples › comm node");
	press(&screen, "ssnonsense\n");
	assert_shows(&screen, "Cannot sort");
}

TEST(zooms_show_in_the_breadcrumb_and_each_can_be_undone)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, SMALL_WHOLE, "--time 0,0.05");
	press(&screen, "dt\n/put\n");
	assert_shows(&screen, "› time 0,0.05 › tid 10 › in .kernel. › name \\*put\\*");
	assert_shows(&screen, "37.50% 37.50% .* fput$");
	assert_hides(&screen, "vfs_read");
	press(&screen, "u" DOWN "\n");
	assert_shows(&screen, "50 samples › time 0,0.05 › in .kernel. › name");
	press(&screen, ESC ESC);
	assert_shows(&screen, "50 samples › time 0,0.05$");
	drag(&screen, 34, 34, 1);
	assert_shows(&screen, "100 samples$");
}

TEST(k_zooms_into_the_kernel_as_in_perf_until_j_shows_that_vi_is_meant)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, SMALL_WHOLE, "");
	press(&screen, "k");
	assert_shows(&screen, "› kernel code");
	assert_hides(&screen, "main");
	press(&screen, "kjk");
	assert_hides(&screen, "kernel code");
	assert_shows(&screen, "^=>.* fput$");
}

TEST(enter_offers_a_menu_whose_first_item_annotates)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, SMALL_WHOLE, "");
	press(&screen, "\n");
	assert_shows(&screen, "Annotate fput");
	press(&screen, "\n");
	assert_shows(&screen, "^=> 75.00% 5 lock decq");
}

TEST(tab_switches_between_events)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, SMALL_WHOLE, "");
	press(&screen, "\t");
	assert_shows(&screen, "page-faults 2/2, 5 samples\n.*\n=> 100.00% 100.00% app .* main");
}

TEST(the_tree_opens_its_hottest_path_both_ways_and_finds_names)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, SMALL_WHOLE, "");
	press(&screen, "2H");
	assert_shows(&screen,
		     "80.00% app ▾ main\n 80.00% 10.00% .* vfs_read\n 60.00% 20.00% .* xfs_read\n"
		     "=> 30.00% 30.00% .* fput\n");
	press(&screen, "C/uncap\n");
	assert_shows(&screen, "^=> 10.00% 10.00% .* uncaptured");
	press(&screen, "T0,0.02\n");
	assert_shows(&screen, "^=> 10.00% 10.00% .* uncaptured");
	press(&screen, "cH");
	assert_shows(&screen, "30.00% .* fput\n.* xfs_read\n.* vfs_read\n=> 30.00% app main");
}

static int cells_of_style(const struct canvas *canvas, int y, int kind)
{
	int count = 0;
	for (int x = 0; x < canvas->width; x++) {
		const int style = canvas->cells[y * canvas->width + x].style;
		count += style == STYLE_BOX + kind || style == STYLE_BOX_SHADED + kind;
	}
	return count;
}

TEST(flame_boxes_are_as_wide_as_their_cost_and_coloured_by_kind)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, SMALL_WHOLE, "");
	press(&screen, "3");
	const int module = STYLE_MODULE - STYLE_USER;
	ck_assert_int_eq(cells_of_style(&screen.canvas, 4, STYLE_JIT - STYLE_USER), 8);
	ck_assert_int_eq(cells_of_style(&screen.canvas, 5, STYLE_KERNEL - STYLE_USER), 64);
	ck_assert_int_eq(cells_of_style(&screen.canvas, 6, module), 48);
	press(&screen, DOWN DOWN DOWN "\n");
	ck_assert_int_eq(cells_of_style(&screen.canvas, 6, module), 80);
	press(&screen, ESC);
	ck_assert_int_eq(cells_of_style(&screen.canvas, 6, module), 48);
	press(&screen, "/fput\n");
	assert_shows(&screen, "40.00% match 'fput'");
	assert_shows(&screen, "─ fput .kernel. 30.00%");
	screen.canvas.colors = false;
	draw(&screen);
	assert_shows(&screen, "\\|u:main.*\\|j:.*\n.*k:vfs_read.*\n.*m:xfs_read");
}

TEST(an_annotation_follows_jumps_and_calls_and_comes_back)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, SMALL_WHOLE, "");
	press(&screen, DOWN "a");
	assert_shows(&screen, "┌→L1: decl %ecx\n=> 100.00% 2 └─ jne L1");
	press(&screen, "\n");
	assert_shows(&screen, "^=>.*L1: decl");
	press(&screen, ESC "\t\n");
	assert_shows(&screen, "^=> 75.00% 5 lock decq");
	press(&screen, "\tbI");
	assert_shows(&screen, "^=> 25.00% 0 31c0 .*xor eax, eax");
	press(&screen, ESC);
	assert_shows(&screen, "^=> 50.00% 4 .*call fput");
	press(&screen, DOWN "\n");
	assert_shows(&screen, "no code for uncaptured");
	press(&screen, ESC ESC);
	assert_shows(&screen, "^=>.* xfs_read$");
}

TEST(patched_instructions_are_marked_and_follow_the_time_range)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, SMALL_WHOLE, "");
	press(&screen, "/vfs_read\na");
	assert_shows(&screen,
		     "50.00% \\*0 nopl.*\n from 0.050 s:\n 50.00% \\*0 callq? ftrace_caller");
	press(&screen, "T0.06,\n");
	assert_hides(&screen, "nopl");
	assert_shows(&screen, "^=> 100.00% \\*0 callq? ftrace_caller");
}

TEST(a_range_of_the_timeline_filters_the_other_views)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, SMALL_WHOLE, "");
	press(&screen, "5");
	assert_shows(&screen, "^=> 0+ 80.00% .*█.*\n 0*1 20.00%");
	press(&screen, " l\n1");
	assert_shows(&screen, "4 samples › time 0,0.0038\n.*\n=> 75.00% 75.00% .* fput");
	press(&screen, ESC "5");
	drag(&screen, 26, 27, 6);
	assert_shows(&screen, "› time 0,0.0038");
	press(&screen, ESC "s" DOWN "t");
	assert_shows(&screen, "20 samples › tid 20");
}

TEST(a_name_without_self_cost_has_its_total_in_the_timeline_and_the_trees_say_why_they_are_empty)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, SMALL_WHOLE, "--symbols main");
	press(&screen, "5");
	assert_shows(&screen, "CPU Total");
	assert_shows(&screen, "^=> 0+ 80.00% .*█");
	assert_hides(&screen, "20.00%");
	press(&screen, "2");
	assert_shows(&screen, "no self cost");
	press(&screen, "1/nothing\n5");
	assert_shows(&screen, "No sample passes");
}

TEST(info_has_the_machine_and_what_is_missing_with_its_remedy)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, SMALL_WITHOUT_KCORE, "");
	press(&screen, "i");
	assert_shows(&screen, "host smallbox");
	press(&screen, "/masked\n");
	assert_shows(&screen, "kcore is masked\n remedy: record outside");
}

TEST(a_diff_opens_on_the_changes_and_shares_the_filters)
{
	AUTO_FREE char *base = small_kernel_write(SMALL_PROBED);
	AUTO_FREE char *options = xasprintf("--diff %s", base);
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, SMALL_WHOLE, options);
	assert_shows(&screen, "machines differ in kernel");
	assert_shows(&screen, "0.00% ~ 1.00x 20.00% 20.00% .xfs. .k. xfs_read");
	press(&screen, "c");
	assert_shows(&screen, "kernel 6.12.0 -> 6.1.0");
	press(&screen, ESC "T0,0.006\n");
	assert_shows(&screen, "1.00x 33.33% 33.33% .* xfs_read");
}

TEST(losses_and_a_cut_stay_in_sight_in_every_view_and_under_the_help)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, SMALL_CUT, "");
	for (const char *key = "123456?"; *key; key++) {
		press(&screen, (char[]){ *key, 0 });
		assert_shows(&screen, "cut short.*7 samples lost");
	}
}

TEST(the_help_and_the_footer_name_the_keys_of_the_view_at_hand)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, SMALL_WHOLE, "");
	assert_shows(&screen, "a annotate.* \\? help q quit$");
	press(&screen, "a?");
	assert_shows(&screen, "Tab go to the next hottest");
	assert_shows(&screen, "^ Enter follow Esc back");
}

TEST(names_are_shortened_sensibly_can_be_seen_whole_and_never_act_on_the_terminal)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, SMALL_WHOLE, "");
	assert_shows(&screen, "JS:\\\\x1b\\[2J\\\\xff\\\\x0a日");
	assert_shows(&screen, "container<…>::insert_at_some_place$");
	press(&screen, "/insert\nw");
	assert_shows(&screen, "outer::inner::container<std::vector<std::pair<long, long>");
}

static void check_cells(const struct canvas *canvas)
{
	for (int i = 0; i < canvas->width * canvas->height; i++) {
		const struct cell *cell = &canvas->cells[i];
		const bool is_half =
			!cell->code_point && i % canvas->width && cell[-1].code_point > 0x7f;
		if (cell->style >= STYLE_COUNT || (!canvas->utf8 && cell->code_point > 0x7e) ||
		    (!is_half && !text_is_printable(cell->code_point)))
			ck_abort_msg("cell %d holds U+%04x", i, cell->code_point);
	}
}

/* The made-up recording's path, then those of real kernels. */
static glob_t recordings(enum small_variant variant, const char *pattern)
{
	AUTO_FREE char *small = small_kernel_write(variant);
	glob_t paths;
	ck_assert_int_eq(glob(small, 0, NULL, &paths), 0);
	if (pattern)
		glob(pattern, GLOB_APPEND, NULL, &paths);
	return paths;
}

TEST(entering_and_leaving_the_annotation_of_fput_a_thousand_times_is_clean)
{
	glob_t paths = recordings(SMALL_WHOLE, "testdata/v1/x86_64-live.krec");
	for (size_t file = 0; file < paths.gl_pathc; file++) {
		AUTO_SCREEN struct screen screen;
		open_file(&screen, paths.gl_pathv[file], "--symbols fput");
		for (int i = 0; i < 1000; i++) {
			press(&screen, i % 100 ? "a" : "a/lock\n");
			if (i % 100 == 0)
				assert_shows(&screen, "^=>.*lock (dec|xadd|sub)");
			press(&screen, "q");
		}
		assert_shows(&screen, "^=>.* fput$");
	}
	globfree(&paths);
}

static struct input random_input(uint64_t *seed, const struct canvas *canvas)
{
	size_t count = 1;
	while (bindings[count].keys[0])
		count++;
	const struct binding *binding = &bindings[unit_random(seed) % count];
	struct input input = { binding->keys[unit_random(seed) % 3] ?: binding->keys[0],
			       (int)(unit_random(seed) % (uint64_t)(canvas->width + 4)) - 2,
			       (int)(unit_random(seed) % (uint64_t)(canvas->height + 4)) - 2 };
	const uint32_t others[] = { PRESS_MOUSE,
				    PRESS_MOUSE_RELEASE,
				    PRESS_ENTER,
				    PRESS_ESCAPE,
				    PRESS_DOWN,
				    '1' + unit_random(seed) % VIEW_COUNT,
				    unit_random(seed) % 0x80,
				    unit_random(seed) % 0x110000 };
	if (unit_random(seed) % 3 == 0)
		input.key = others[unit_random(seed) % ARRAY_SIZE(others)];
	return input;
}

static void mash(const char *path, const char *options, uint64_t seed, int count)
{
	AUTO_SCREEN struct screen screen;
	open_file(&screen, path, options);
	/* Saving is drawn all the same, and then fails. */
	AUTO_FREE char *home = get_current_dir_name();
	ck_assert_int_eq(chdir("/proc"), 0);
	for (int i = 0; i < count; i++) {
		struct canvas *canvas = &screen.canvas;
		browser_handle(screen.browser, random_input(&seed, canvas));
		if (unit_random(&seed) % 40 == 0) {
			const bool tiny = unit_random(&seed) % 3 == 0;
			canvas->width = (int)(unit_random(&seed) % (tiny ? 12 : 140));
			canvas->height = (int)(unit_random(&seed) % (tiny ? 7 : 40));
			canvas->utf8 = unit_random(&seed) % 2;
			canvas->colors = unit_random(&seed) % 2;
		}
		/* A terminal skips pictures while keys are waiting. */
		if (unit_random(&seed) % 3) {
			draw(&screen);
			check_cells(canvas);
		}
	}
	ck_assert_int_eq(chdir(home), 0);
}

TEST(a_hundred_thousand_random_keys_and_resizes_are_clean_on_full_empty_and_cut_recordings)
{
	AUTO_FREE char *empty = small_kernel_write(SMALL_EMPTY);
	AUTO_FREE char *cut = small_kernel_write(SMALL_CUT);
	AUTO_FREE char *against_empty = xasprintf("--diff %s", empty);
	AUTO_FREE char *against_cut = xasprintf("--diff %s", cut);
	glob_t paths = recordings(SMALL_PROBED, "testdata/v1/*-live.krec");
	mash(paths.gl_pathv[0], against_cut, 1, 60000);
	mash(cut, against_empty, 2, 25000);
	mash(empty, against_cut, 3, 15000);
	for (size_t i = 1; i < paths.gl_pathc; i++)
		mash(paths.gl_pathv[i], against_cut, 4 + i, 5000);
	globfree(&paths);
}

TEST(random_keys_are_clean_with_fields_groups_and_branches)
{
	static const char *const options[] = { "--group", "-b", "-s size,name,sym --stats size",
					       "--weight duration --children --where size>512" };
	AUTO_FREE char *path = small_fields_write(BRANCHES_WHOLE);
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		mash(path, options[i], 20 + i, 15000);
	AUTO_FREE char *broken = small_fields_write(BRANCHES_BROKEN);
	AUTO_FREE char *against_broken = xasprintf("--diff %s -s name", broken);
	mash(path, against_broken, 30, 15000);
	AUTO_FREE char *plain = small_kernel_write(SMALL_WHOLE);
	AUTO_FREE char *against_plain = xasprintf("--diff %s", plain);
	mash(broken, against_plain, 31, 15000);
}

TEST(random_keys_are_clean_with_waits_of_any_kind)
{
	AUTO_FREE char *path = small_waits_write();
	AUTO_FREE char *stateless = small_waits_write_stateless();
	AUTO_FREE char *with_both = xasprintf("--wall --diff %s %s", stateless, stateless);
	mash(path, "--tui --waits", 40, 10000);
	mash(path, with_both, 41, 5000);
	mash(stateless, "--tui --waits", 42, 3000);
	for (unsigned seed = 0; seed < 4; seed++) {
		AUTO_FREE char *nonsense = small_waits_write_nonsense(seed);
		mash(nonsense, "--tui --waits", 43 + seed, 3000);
	}
}
