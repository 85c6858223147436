#include "libcommon/base/facts.h"
#include "report/output/views.h"
#include "tests/unit/synthetic.h"
#include "tests/unit/unit.h"

static struct view_options defaults(void)
{
	return (struct view_options){ .keys = sort_keys_of(SORT_KEYS_DEFAULT),
				      .graph = GRAPH_CALLEE,
				      .graph_limit = -1,
				      .each_event = true };
}

/* The caller frees the text. A diff is of the profile with itself. */
static char *render(view_fn *view, const struct profile *profile, struct filter filter,
		    struct view_options options)
{
	char *text;
	size_t size;
	AUTO_SELECTION struct selection *selection = selection_create(profile, &filter);
	struct output output = { .file = open_memstream(&text, &size),
				 .options = options,
				 .selection = selection };
	if (view == diff_text_write || view == diff_json_write || view == diff_csv_write)
		output.base = selection;
	view(&output);
	ck_assert(output_flush(&output));
	fclose(output.file);
	buffer_deinit(&output.text);
	return text;
}

static void assert_shows(view_fn *view, const struct profile *profile, struct view_options options,
			 const char *expected)
{
	AUTO_FREE char *text = render(view, profile, (struct filter){ 0 }, options);
	ck_assert_msg(strstr(text, expected), "lacks:\n%s\nin:\n%.1500s", expected, text);
}

static struct profile *example(void)
{
	struct profile *profile = synthetic_create();
	synthetic_add(profile, "main;load>parse;[kernel]!vfs_read;[xfs]!xfs_read+16", 5);
	synthetic_add(profile, "main;save;[kernel]!vfs_read;[xfs]!xfs_read", 3);
	synthetic_add(profile, ";[jit]!hot;[jit]!hot+4", 2);
	return profile;
}

TEST(rows_have_their_callers_with_a_percentage_at_each_branch)
{
	struct profile *profile = example();
	assert_shows(table_text_write, profile, defaults(),
		     "#    Self  Shared Object  Symbol\n"
		     "   80.00%  [xfs]          [k] xfs_read\n"
		     "          `- 80.00% vfs_read\n"
		     "             |- 50.00% parse (inlined) <- load <- main\n"
		     "             `- 30.00% save <- main\n\n"
		     "   20.00%  [jit]          [.] hot\n"
		     "          `- 20.00% [truncated]\n");
	struct view_options options = defaults();
	options.order = COST_TOTAL;
	options.graph = GRAPH_CALLER;
	options.graph_limit = 40;
	options.show_samples = true;
	assert_shows(table_text_write, profile, options,
		     "   80.00%    0.00%           0  app            [.] main\n"
		     "          `- 50.00% load -> parse (inlined) -> vfs_read -> xfs_read\n\n");
	profile_destroy(profile);
}

TEST(each_event_with_samples_gets_a_table)
{
	struct profile *profile = example();
	synthetic_add_event(profile, "unused", UNIT_COUNT);
	const uint16_t event = (uint16_t)synthetic_add_event(profile, "page-faults", UNIT_COUNT);
	synthetic_add_samples(profile,
			      (struct synthetic_sample){ .stack = synthetic_stack(profile, "touch"),
							 .event = event,
							 .period = 700 },
			      2);
	assert_shows(table_text_write, profile, defaults(),
		     "# Samples: 10 of event 'cpu-clock', worth 10.0 ms\n");
	assert_shows(table_text_write, profile, defaults(),
		     "# Samples: 2 of event 'page-faults', worth 1,400 events\n");
	assert_shows(table_csv_write, profile, defaults(),
		     "\npage-faults,app,touch,100.0000,2,1400,100.0000,2,1400\n");
	profile_destroy(profile);
}

TEST(folded_stacks_mark_kernel_inlined_jit_and_truncated_frames)
{
	struct profile *profile = example();
	AUTO_FREE char *text = render(folded_write, profile,
				      (struct filter){ .weight = WEIGHT_SAMPLES }, defaults());
	ck_assert_str_eq(text, "app;[truncated];hot_[j];hot_[j] 2\n"
			       "app;main;load;parse_[i];vfs_read_[k];xfs_read_[k] 5\n"
			       "app;main;save;vfs_read_[k];xfs_read_[k] 3\n");
	profile_destroy(profile);
}

TEST(folded_waits_are_microseconds_that_lose_nothing_to_rounding)
{
	struct profile *profile = synthetic_create();
	profile->events.data[0].unit = UNIT_OFF_CPU_NS;
	const uint32_t thread = synthetic_thread(profile, "app", 1, 1);
	synthetic_add_samples(
		profile,
		(struct synthetic_sample){ thread, synthetic_stack(profile, "a"), .period = 1500 },
		1);
	synthetic_add_samples(
		profile,
		(struct synthetic_sample){ thread, synthetic_stack(profile, "b"), .period = 2500 },
		1);
	assert_shows(folded_write, profile, defaults(), "app;a 1\napp;b 3\n");
	profile_destroy(profile);
}

TEST(script_has_the_layout_of_perf)
{
	struct profile *profile = example();
	assert_shows(script_text_write, profile, defaults(),
		     "app   100 [000]  1000.004000:    1000000 cpu-clock: \n"
		     "\t            4010 xfs_read+0x10 ([xfs])\n"
		     "\t            3000 vfs_read+0x0 ([kernel])\n"
		     "\t            2000 parse+0x0 (inlined)\n"
		     "\t            2000 load+0x0 (/usr/bin/app)\n"
		     "\t            1000 main+0x0 (/usr/bin/app)\n\n");
	profile_destroy(profile);
}

static view_fn *const text_views[] = { table_text_write,  table_json_write,  table_csv_write,
				       diff_text_write,	  diff_json_write,   diff_csv_write,
				       script_text_write, script_json_write, info_text_write,
				       info_json_write,	  folded_write,	     svg_write,
				       html_write,	  firefox_write,     summary_text_write };

TEST(no_string_of_a_profile_reaches_any_output_as_control_or_markup)
{
	struct profile *profile = synthetic_random(1, 10, 200);
	profile->threads.data[1].cgroup = strpool_add(&profile->strings, "/group");
	profile_add_note(profile, 0, NOTE_BINARY, 0, "cause", "remedy");
	profile_set_fact(profile, 0, FACT_CPU_MODEL, "model");
	vec_for_each(text, &profile->strings.texts) {
		AUTO_FREE char *hostile =
			xasprintf("%s\033[2J\r\nLINE\xff\xc2\x9b\xe2\x80\xae<b>", *text);
		if (strcmp(*text, FACT_HOST) != 0 && strcmp(*text, FACT_CPU_MODEL) != 0)
			*text = arena_copy(&profile->strings.arena, hostile, strlen(hostile));
	}
	struct view_options options = defaults();
	options.keys = sort_keys_of("host,cgroup,comm,pid,tid,cpu,dso,srcfile,srcline,sym");
	for (size_t i = 0; i < ARRAY_SIZE(text_views); i++) {
		AUTO_FREE char *text =
			render(text_views[i], profile, (struct filter){ 0 }, options);
		ck_assert_msg(strstr(text, "x1b[2J"), "view %zu shows no name", i);
		ck_assert_msg(!strpbrk(text, "\033\r\xff\x9b\xae") && !strstr(text, "\nLINE"),
			      "view %zu", i);
		if (text_views[i] == svg_write || text_views[i] == html_write)
			ck_assert_ptr_null(strstr(text, "ae<b>"));
	}
	profile_destroy(profile);
}

TEST(a_cut_and_losses_show_in_every_view_that_has_a_heading)
{
	struct profile *profile = example();
	profile->inputs.data[0].finished = false;
	profile->inputs.data[0].damaged_chunks = 2;
	profile->inputs.data[0].counters[COUNTER_LOST] = 10;
	view_fn *const views[] = { table_text_write, diff_text_write, info_text_write,
				   svg_write,	     html_write,      firefox_write };
	for (size_t i = 0; i < ARRAY_SIZE(views); i++)
		assert_shows(views[i], profile, defaults(),
			     "cut short; 2 chunks damaged; 10 samples lost (50.0%)");
	assert_shows(table_json_write, profile, defaults(),
		     "\"lost\":10,\"finished\":false,\"damaged_chunks\":2");
	profile_destroy(profile);
}

static void render_everything(const struct profile *profile)
{
	struct view_options options = defaults();
	options.graph_limit = 0;
	for (size_t i = 0; i < ARRAY_SIZE(text_views); i++)
		free(render(text_views[i], profile, (struct filter){ 0 }, options));
	AUTO_FREE char *gzip = render(pprof_write, profile, (struct filter){ 0 }, options);
	ck_assert_mem_eq(gzip, "\x1f\x8b", 2);
	free(render(perfetto_write, profile, (struct filter){ .all_events = true }, options));
}

TEST(every_view_copes_with_no_events_the_deepest_stack_and_absurd_periods)
{
	struct profile *profile = synthetic_create();
	profile->events.len = 0;
	render_everything(profile);
	profile->events.len = 1;
	const uint32_t thread = synthetic_thread(profile, "", 1, 1);
	const uint32_t frames[] = { synthetic_frame(profile, "ping>inner"),
				    synthetic_frame(profile, "pong") };
	uint32_t stack = END_DEPTH_LIMIT;
	for (size_t depth = 0; depth < STACK_MAX_DEPTH; depth++)
		stack = profile_intern_stack(profile, stack, frames[depth % 2]);
	synthetic_add_samples(
		profile,
		(struct synthetic_sample){ thread, stack, PROFILE_NO_CPU, .period = UINT64_MAX },
		3);
	synthetic_add_samples(
		profile,
		(struct synthetic_sample){ thread, synthetic_stack(profile, "a"), .period = 3 }, 1);
	render_everything(profile);
	profile->samples.period[3] = UINT64_MAX / 2;
	render_everything(profile);
	profile_destroy(profile);
}
