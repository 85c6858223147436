#include "libcommon/base/facts.h"
#include "report/model/measures.h"
#include "report/replay/branch_rows.h"
#include "tests/unit/report/replay/fielded.h"
#include "tests/unit/unit.h"

#define PUT(...) fielded_put(&recording, (struct fielded_sample){ __VA_ARGS__ })

/* The rows, with their keys, their own weight and their measures. */
static void assert_table(const struct profile *profile, const char *by, struct filter filter,
			 struct measure_options options, enum cost_kind kind, const char *wanted)
{
	struct arena arena = { 0 };
	struct sort_keys keys;
	assert_ok(sort_keys_parse(by, &arena, &keys));
	AUTO_SELECTION struct selection *selection = selection_create(profile, &filter);
	AUTO_TABLE struct table *table = table_create(selection, &keys, kind == COST_TOTAL);
	AUTO_MEASURES struct measures measures;
	measures_init(&measures, table, &options, kind);
	AUTO_BUFFER struct buffer text = { 0 };
	vec_for_each(row, &table->rows) {
		for (size_t i = 0; i < keys.len; i++) {
			sort_key_put(&text, keys.keys[i], profile, row->place);
			buffer_put_text(&text, " ");
		}
		buffer_printf(&text, "= %lu", table_row_cost(row, kind).weight);
		vec_for_each(measure, &measures.list)
			buffer_printf(&text, " %s", measures_text(&measures, measure, row).text);
		buffer_put_text(&text, "; ");
	}
	ck_assert_str_eq(buffer_text(&text), wanted);
	arena_deinit(&arena);
}

TEST(a_summary_has_the_values_that_occurred)
{
	struct made_up recording = fielded_start();
	const struct record_event event = fielded_event("e", "n");
	writer_put_event(recording.writer, &event);
	for (int64_t i = 0; i < 200; i++)
		PUT(i, .values = { 1 + i * 37 % 200 });
	PUT(300, .values = { -4 }, 0x20);
	PUT(301, .values = { 1 }, 0x20);
	PUT(302, .values = { FIELDED_ABSENT }, 0x20);
	PUT(303, .values = { 1000 }, 0x30); /* "c" calls itself */
	const struct profile *profile = replay_profile(fielded_load(&recording));
	assert_table(profile, "sym", (struct filter){ 0 },
		     (struct measure_options){ .stats_field = "n" }, COST_SELF,
		     "[.] a = 200 200 20,100 101 100 198 200; [.] b = 3 2 -3 -1.50 -4 1 1; "
		     "[.] c = 1 1 1,000 1,000 1,000 1,000 1,000; ");
	assert_table(profile, "sym", (struct filter){ .weight = WEIGHT_FIELD, "n" },
		     (struct measure_options){ 0 }, COST_TOTAL,
		     "[.] a = 20100 200 20,100 101 100 198 200; [.] c = 21101 203 21,097 104 100 "
		     "199 1,000; "
		     "[.] b = 1 2 -3 -1.50 -4 1 1; ");
}

TEST(rows_of_equal_cost_go_by_the_size_of_their_number)
{
	struct made_up recording = fielded_start();
	const struct record_event event = fielded_event("e", "n");
	writer_put_event(recording.writer, &event);
	const int64_t values[] = { 10, FIELDED_ABSENT, 9, -20, 100, 100 };
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		PUT(i, .thread = i / 5, { values[i] });
	const struct profile *profile = replay_profile(fielded_load(&recording));
	assert_table(profile, "n", (struct filter){ 0 }, (struct measure_options){ 0 }, COST_SELF,
		     "100 = 2; -20 = 1; 9 = 1; 10 = 1; - = 1; ");
	assert_table(profile, "n,comm", (struct filter){ 0 }, (struct measure_options){ 0 },
		     COST_SELF, "-20 a = 1; 9 a = 1; 10 a = 1; 100 a = 1; 100 b = 1; - a = 1; ");
}

TEST(a_leaders_counters_become_samples_and_are_scaled_once)
{
	static const struct field counter = { "instructions", FIELD_COUNTER, HOLDS_MEASURE, 1 };
	struct made_up recording = fielded_start();
	writer_put_fact(recording.writer, FACT_MULTIPLEXED_PREFIX "0", "250000");
	writer_put_fact(recording.writer, FACT_MULTIPLEXED_PREFIX "1", "250000");
	writer_put_event(recording.writer, &(struct record_event){ "cycles", .fields = &counter, 1,
								   .is_grouped = true });
	writer_put_event(recording.writer,
			 &(struct record_event){ "instructions", .is_grouped = true });
	writer_put_event(recording.writer, &(struct record_event){ "other" });
	PUT(1, .values = { 300 }, .period = 100);
	PUT(2, .values = { 0 }, .period = 100);
	PUT(3, .values = { 25 }, 0x20, 100);
	PUT(4, 2);
	const struct profile *profile = replay_profile(fielded_load(&recording));
	/* A member's sample reads as its leader's. */
	ck_assert_str_eq(fielded_column(profile, "instructions"), "1200 1200 0 100 100 -");
	assert_table(profile, "sym", (struct filter){ 0 },
		     (struct measure_options){ .group = true }, COST_SELF,
		     "[.] a = 800 92.31% 1.50; [.] b = 400 7.69% 0.25; ");
}

static const struct profile *load_events(const char *first, const char *second)
{
	struct made_up recording = fielded_start();
	writer_put_event(recording.writer, &(struct record_event){ first });
	writer_put_event(recording.writer, &(struct record_event){ second });
	PUT(1, 0, .period = 50);
	PUT(2, 1, .period = 10);
	PUT(3, 1, .leaf = 0x20, 30);
	return replay_profile(fielded_load(&recording));
}

TEST(a_place_that_only_another_event_has_gets_a_row)
{
	assert_table(load_events("branches", "branch-misses"), "sym", (struct filter){ 0 },
		     (struct measure_options){ .group = true }, COST_SELF,
		     "[.] a = 50 25.00% 20.00%; [.] b = 0 75.00% -; ");
}

TEST(a_ratio_needs_a_usual_pair_that_counts_the_same_code)
{
	static const char *const cases[][3] = {
		{ "cycles:ppp", "instructions", "ipc" },
		{ "instructions:uH", "cpu-cycles:u", "ipc" },
		{ "cpu_core/cycles:ppp/", "cpu_core/instructions/", "ipc" },
		{ "cycles/period=9/u", "instructions:u", "ipc" },
		{ "cache-references", "cache-misses", "cache_miss_percent" },
		{ "LLC-loads", "LLC-load-misses", "llc_miss_percent" },
		{ "cycles:u", "instructions", "" },
		{ "cycles:k", "instructions:u", "" },
		{ "cpu_core/cycles/", "cpu_atom/instructions/", "" },
		{ "ref-cycles", "instructions", "" },
		{ "cache-references", "branch-misses", "" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct event_group group =
			event_group_of(load_events(cases[i][0], cases[i][1]), 0);
		ck_assert_msg(!strcmp(group.ratio_count ? group.ratios[0].key : "", cases[i][2]),
			      "%s", cases[i][0]);
	}
}

TEST(branches_have_a_row_for_each_pair_with_its_mispredictions)
{
	static const struct field list = { "branches", FIELD_ALL_BRANCHES, HOLDS_MEASURE };
	struct made_up recording = fielded_start();
	writer_put_event(recording.writer, &(struct record_event){ "cycles", .fields = &list, 1 });
	const uint32_t call = writer_intern_stack(recording.writer, END_NO_USER,
						  (struct raw_frame[]){ { 0x14 }, { 0x20 } }, 2);
	const uint32_t back = writer_intern_stack(recording.writer, END_NO_USER,
						  (struct raw_frame[]){ { 0x2f }, { 0x19 } }, 2);
	CLEANUP(field_values_deinit) struct field_values values = { .present = 1 };
	for (uint32_t i = 0; i < 4; i++)
		vec_push(&values.branches,
			 (struct branch){ .stack = call,
					  i ? BRANCH_PREDICTED : BRANCH_MISPREDICTED });
	vec_push(&values.branches, (struct branch){ .stack = back });
	for (uint64_t i = 0; i < 3; i++)
		writer_put_sample(recording.writer, &(struct record_sample){ i, 1000, .stack = call,
									     i ? &values : NULL });
	struct replay *replay = fielded_load(&recording);
	replay_list_branches(replay);
	assert_table(replay_profile(replay), BRANCH_ROWS_KEYS, (struct filter){ 0 },
		     (struct measure_options){ 0 }, COST_SELF,
		     "app a b = 8 25.00%; app b a = 2 -; ");
}
