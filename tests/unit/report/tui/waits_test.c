/* The Waits view, the timeline's states and the weights by the wall clock. */
#include "tests/unit/report/tui/screen.h"
#include "tests/unit/report/tui/small_waits.h"

/* Takes the path. */
static void open_made(struct screen *screen, char *path, const char *options)
{
	open_file(screen, path, options);
	free(path);
}

static void open_screen(struct screen *screen, const char *options)
{
	open_made(screen, small_waits_write(), options);
}

TEST(the_waits_view_is_of_the_waits_whatever_the_event_and_only_where_there_are_some)
{
	AUTO_SCREEN struct screen screen, plain;
	open_screen(&screen, "");
	assert_shows(&screen, "cpu-clock 1/2");
	press(&screen, "8");
	assert_shows(&screen, "\\[8 Waits\\].*\n off-cpu 2/2, 9 samples\n 4 threads: .* 10.0 ms "
			      "waiting for a CPU");
	assert_shows(&screen, "0.040 1 40.0 ms 40.0 ms front sleeping in lookup on table_lock\n");
	assert_shows(&screen, "100% ended by holder in unlock < main\n");
	press(&screen, "1");
	assert_shows(&screen, "cpu-clock 1/2");
	open_made(&plain, small_kernel_write(SMALL_WHOLE), "");
	press(&plain, "8<");
	assert_hides(&plain, "Waits");
	assert_shows(&plain, "\\[6 Info\\]");
}

TEST(all_eight_tabs_fit_eighty_columns)
{
	AUTO_FREE char *base = small_waits_write();
	AUTO_FREE char *options = xasprintf("--diff %s", base);
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, options);
	assert_shows(&screen, "^ 1 Functions .*\\[7 Diff\\] 8 Waits");
}

TEST(long_lines_wrap_and_are_searched_and_selected_whole)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, "--tui --waits");
	screen.canvas.width = 50;
	press(&screen, "/lookup on table\n");
	assert_shows(&screen,
		     "^=> 0.040 1 40.0 ms 40.0 ms front\n=> sleeping in lookup on table_lock\n");
	press(&screen, DOWN);
	assert_shows(&screen, "table_lock\n=> from main\n");
	press(&screen, "n");
	assert_shows(&screen, "^=> 0.040000 0.010 12:00:00.010 front 11");
	press(&screen, "/nothing\n");
	assert_shows(&screen, "No line holds 'nothing'");
}

TEST(the_waits_follow_the_zooms)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, "");
	press(&screen, "8/front sleeping in lookup\ntc");
	assert_shows(&screen, "4 samples › comm front\n 1 thread: ");
	assert_shows(&screen, "^=> .*front sleeping in lookup");
	press(&screen, "T0.02,0.035\n");
	assert_shows(&screen, "1 thread: 15.0 ms blocked");
	press(&screen, "tfstate == uninterruptible\n");
	assert_shows(&screen, "1 sample › time 0.02,0.035 › where state");
	assert_shows(&screen, "^=> 0.015 .*holder uninterruptible in flush");
}

TEST(a_annotates_the_call_that_waits)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, "");
	press(&screen, "8/front sleeping in lookup\na");
	assert_shows(&screen, "off-cpu 2/2.*\n.*app lookup");
	assert_shows(&screen, "^=> 100.00% 0 .*call");
	assert_shows(&screen, "The event is now off-cpu");
	press(&screen, "q");
	assert_shows(&screen, "^=> .*front sleeping in lookup");
}

TEST(each_thread_has_a_lane_of_its_states_in_ascii_too)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, "");
	press(&screen, "5");
	assert_shows(&screen, "11:front 33.33% #(█){4}={20}(▒){2}(█){3}(·){10}(█){5}(▒){3}(█){5}$");
	assert_shows(&screen, "14:idler 1.90% (·){3}▄(·){48}█$");
	screen.canvas.utf8 = screen.canvas.colors = false;
	draw(&screen);
	assert_shows(&screen, ":# running \\+ runnable D uninterruptible = on a lock \\. asleep");
	assert_shows(&screen, "11:front 33.33% #{5}={20}\\+{2}#{3}\\.{10}#{5}\\+{3}#{5}\n"
			      " 12:holder 11.43% #{4}D{20}#{2}\\.{27}\n"
			      " 13:flusher 28.57% \\.{18}#{15}\n 14:idler");
	const struct cell *flusher = &screen.canvas.cells[6 * 80 + 26];
	ck_assert(flusher[1].code_point == ' ' && flusher[2].code_point == '.');
	press(&screen, "s");
	assert_shows(&screen, "CPU Share");
	press(&screen, "ssss");
	assert_shows(&screen, "Tid:Command Ran");
}

TEST(the_states_follow_the_zooms_and_the_cursor_keeps_its_wait)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, "");
	press(&screen, "5" DOWN "Ht");
	assert_shows(&screen, "› tid 12\n.* 1/1\n.*\n=> 12:holder");
	assert_shows(&screen, "53.0 ms sleeping in read_request; from 0.052 s");
	press(&screen, ESC "T0.071,0.09\n");
	assert_shows(&screen, "11:front 52.63% ");
	assert_hides(&screen, "flusher");
	press(&screen, "U");
	assert_shows(&screen, "States follow only the thread and time filters");
}

TEST(the_detail_tells_the_shares_of_a_cell_and_the_wait_or_the_code_in_it)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, "");
	press(&screen, "5");
	assert_shows(&screen, "0 to 0.002 s 100% running .*\n running in serve < main");
	press(&screen, "]");
	assert_shows(&screen, "0.048 to 0.05 s 100% on a lock .*\n 40.0 ms sleeping in lookup on "
			      "table_lock; woken by holder 12; from 0.01 s");
	assert_shows(&screen, "^ (▔){19}▲$");
	press(&screen, "]][");
	assert_shows(&screen, "4.0 ms woken and waiting for a CPU");
	press(&screen, "g" DOWN DOWN);
	assert_shows(&screen, "outside the thread's life");
	press(&screen, DOWN "lll");
	assert_shows(&screen, "50% running, 50% asleep");
}

TEST(w_follows_the_chain_of_wakers_and_esc_retraces_it_to_the_waits_view)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, "--tid 11");
	press(&screen, "8/front sleeping in lookup\n\n");
	assert_shows(&screen, "^=> 11:front");
	assert_hides(&screen, "12:holder");
	press(&screen, "w");
	assert_shows(&screen, "^=> 12:holder");
	assert_shows(&screen, "0.046 to 0.048 s .*\n 40.0 ms uninterruptible in flush");
	assert_shows(&screen, "^ Woken by holder 12 in unlock < main$");
	press(&screen, "w");
	assert_shows(&screen, "^=> 13:flusher");
	press(&screen, "w");
	assert_shows(&screen, "A timer ended this wait");
	press(&screen, "\n" ESC);
	assert_hides(&screen, "› time");
	press(&screen, ESC);
	assert_shows(&screen, "^=> 12:holder");
	press(&screen, ESC);
	assert_shows(&screen, "40.0 ms sleeping in lookup");
	press(&screen, ESC);
	assert_shows(&screen, "^=> .*front sleeping in lookup");
}

TEST(w_says_why_it_cannot_go_on)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, "");
	press(&screen, "5w");
	assert_shows(&screen, "not waiting here");
	press(&screen, "]]]w");
	assert_shows(&screen, "Woken by sshd 999, which was not recorded");
	press(&screen, "]w");
	assert_shows(&screen, "preempted and waited only for a CPU");
	press(&screen, DOWN "w");
	assert_shows(&screen, "had not ended when the recording did");
	press(&screen, DOWN DOWN "w");
	assert_shows(&screen, "What ended this wait was not seen");
	press(&screen, "gw");
	assert_shows(&screen, "^=> 11:front");
	assert_shows(&screen, "0.006 to 0.008 s 100% running .*\n running in serve");
}

TEST(without_states_enter_goes_to_the_threads_lane_of_samples)
{
	AUTO_SCREEN struct screen screen;
	open_made(&screen, small_waits_write_stateless(), "--tui --waits");
	assert_shows(&screen, "no states or wakers");
	press(&screen, "/holder sleeping in flush\n\n");
	assert_shows(&screen, "^=> 12:holder");
	assert_shows(&screen, "0.048 to 0.05 s");
	assert_hides(&screen, "w waker");
	press(&screen, "c");
	assert_shows(&screen, "does not have the time of day");
}

TEST(the_axis_shows_the_time_of_day_and_a_range_can_be_typed_so)
{
	AUTO_SCREEN struct screen screen;
	open_screen(&screen, "");
	press(&screen, "5c]");
	assert_shows(&screen, "▏12:00:00.000 ▏12:00:00.040 ▏12:00:00.080");
	assert_shows(&screen, "12:00:00.048 to 12:00:00.050 ");
	press(&screen, "T12:00:00.02,12:00:00.03\n");
	assert_shows(&screen, "› time 0.02,0.03");
	press(&screen, "T13:00,13:01\n");
	assert_shows(&screen, "no range within the recording");
	press(&screen, ESC "T\n");
	assert_hides(&screen, "› time");
}

TEST(weights_by_the_wall_clock_are_offered_where_they_apply_and_show_as_seconds)
{
	AUTO_SCREEN struct screen screen, plain;
	open_screen(&screen, "");
	assert_hides(&screen, "Seconds");
	assert_shows(&screen, "serve 10.0 ms, 10.0 ms in total; 10 samples");
	press(&screen, "Ww");
	assert_shows(&screen, "Total Seconds .*\n=> 67.95% 67.95% 0.212 .* read_request");
	press(&screen, "3");
	assert_shows(&screen, "19 samples \\(312.0 ms\\)");
	press(&screen, "/serve\n");
	assert_shows(&screen, "11 samples \\(16.0 ms\\)");
	press(&screen, "1\t");
	assert_shows(&screen, "set aside: weight wall");
	assert_shows(&screen, "0.212 .* read_request");
	press(&screen, "W");
	assert_hides(&screen, "latency|wall:");
	press(&screen, ESC "\t");
	assert_shows(&screen, "› weight wall");
	open_made(&plain, small_kernel_write(SMALL_WHOLE), "");
	press(&plain, "W");
	assert_hides(&plain, "wall:");
	press(&plain, "l");
	assert_shows(&plain, "› weight latency\n.*Seconds");
}

TEST(five_thousand_threads_all_have_lanes)
{
	AUTO_SCREEN struct screen screen;
	open_made(&screen, small_waits_write_crowd(5000, 4), "--tui --waits");
	assert_shows(&screen, "5000 threads: ");
	press(&screen, "\nwww");
	assert_shows(&screen, " [0-9]+/5000$");
	assert_shows(&screen, "Woken by [a-z]+ [0-9]+ in unlock");
}
