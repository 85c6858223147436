#include "report/model/calltree.h"
#include "report/model/table.h"
#include "tests/unit/synthetic.h"
#include "tests/unit/unit.h"

static struct place place_of(const struct profile *profile, size_t sample, uint32_t stack)
{
	return (struct place){ profile->samples.thread[sample], profile->stacks.data[stack].frame,
			       profile->samples.cpu[sample] };
}

static bool is_in_row(const struct table *table, const struct table_row *row, struct place place)
{
	const struct profile *profile = table->selection->profile;
	for (size_t i = 0; i < table->keys.len; i++)
		if (table->keys.keys[i]->value(profile, place) !=
		    table->keys.keys[i]->value(profile, row->place))
			return false;
	return selection_keeps_frame(table->selection, place.frame);
}

/* Walks every sample's stack, for every row. */
static void check_against_brute_force(const struct table *table)
{
	const struct profile *profile = table->selection->profile;
	uint64_t all_self = 0;
	vec_for_each(row, &table->rows) {
		struct cost self = { 0 }, total = { 0 };
		for (size_t sample = 0; sample < profile->samples.len; sample++) {
			uint32_t stack = profile->samples.stack[sample];
			while (!profile_stack_is_root(stack) &&
			       !is_in_row(table, row, place_of(profile, sample, stack)))
				stack = profile->stacks.data[stack].parent;
			if (profile_stack_is_root(stack) ||
			    !selection_whole_has(table->selection, sample))
				continue;
			cost_add(&total, (struct cost){ profile->samples.period[sample], 1 });
			if (stack == profile->samples.stack[sample])
				cost_add(&self,
					 (struct cost){ profile->samples.period[sample], 1 });
		}
		ck_assert(row->self.weight == self.weight && row->self.samples == self.samples);
		ck_assert(row->total.weight == total.weight && row->total.samples == total.samples);
		ck_assert(row == table->rows.data || row[-1].self.weight >= row->self.weight);
		all_self += self.weight;
	}
	ck_assert_uint_gt(all_self, 0);
	ck_assert_uint_eq(all_self, table->selection->selected.weight);
}

TEST(self_and_total_costs_agree_with_a_walk_of_every_sample)
{
	static const char *const sorts[] = { "dso,sym",
					     "dso",
					     "comm",
					     "comm,sym",
					     "cpu,pid,dso",
					     "tid,srcline",
					     "host,cgroup,srcfile" };
	struct filter filters[3] = { [1] = { .no_idle = true, .to_ns = 200000000 } };
	vec_push(&filters[2].dsos, "xfs");
	vec_push(&filters[2].cpus, 1);
	for (uint64_t seed = 1; seed <= 3; seed++) {
		struct profile *profile = synthetic_random(seed, 12, 400);
		struct selection *selection = selection_create(profile, &filters[0]);
		for (size_t i = 0; i < ARRAY_SIZE(sorts) * ARRAY_SIZE(filters); i++) {
			selection_refilter(selection, &filters[i % ARRAY_SIZE(filters)]);
			const struct sort_keys keys = sort_keys_of(sorts[i / ARRAY_SIZE(filters)]);
			AUTO_TABLE struct table *table = table_create(selection, &keys, true);
			check_against_brute_force(table);
		}
		selection_destroy(selection);
		profile_destroy(profile);
	}
	filter_deinit(&filters[2]);
}

TEST(so_they_do_where_the_stacks_are_shared_among_threads)
{
	struct profile *profile = synthetic_random(1, 40, 60000);
	struct selection *selection = selection_create(profile, &(struct filter){ 0 });
	ck_assert_uint_gt(selection->stacks.len, 1 << 15);
	const struct sort_keys keys = sort_keys_of("sym");
	struct table *table = table_create(selection, &keys, true);
	check_against_brute_force(table);
	vec_for_each(row, &table->rows) {
		AUTO_CALLTREE struct calltree *callers =
			calltree_of_row(table, row, CALLS_UP, COST_SELF, false);
		ck_assert_uint_eq(callers->nodes.data[CALLTREE_ROOT].total.weight,
				  row->self.weight);
	}
	table_destroy(table);
	selection_destroy(selection);
	profile_destroy(profile);
}

/* Each row as "CELL CELL SELF/TOTAL;", in samples. */
static void assert_rows(struct profile *profile, const char *sort, enum cost_kind by,
			const char *expected)
{
	AUTO_SELECTION struct selection *selection =
		selection_create(profile, &(struct filter){ 0 });
	const struct sort_keys keys = sort_keys_of(sort);
	AUTO_TABLE struct table *table = table_create(selection, &keys, true);
	table_sort(table, by);
	AUTO_BUFFER struct buffer text = { 0 };
	vec_for_each(row, &table->rows) {
		for (size_t i = 0; i < keys.len; i++) {
			sort_key_put(&text, keys.keys[i], profile, row->place);
			buffer_put_u8(&text, ' ');
		}
		buffer_printf(&text, "%u/%u;", (unsigned)row->self.samples,
			      (unsigned)row->total.samples);
	}
	ck_assert_str_eq(buffer_text(&text), expected);
}

TEST(recursion_counts_once_and_a_function_owns_what_is_inlined_into_it)
{
	struct profile *profile = synthetic_create();
	synthetic_add(profile, "main;walk;visit;walk;walk>hash", 3);
	synthetic_add(profile, "main;walk;[xfs]!xfs_read", 1);
	assert_rows(profile, "dso,sym", COST_SELF,
		    "app [.] walk 3/4;[xfs] [k] xfs_read 1/1;app [.] main 0/4;app [.] visit 0/3;");
	assert_rows(profile, "sym", COST_TOTAL,
		    "[.] main 0/4;[.] walk 3/4;[.] visit 0/3;[k] xfs_read 1/1;");
	assert_rows(profile, "srcline", COST_SELF,
		    "hash.c:1 3/3;xfs_read:? 1/1;main:? 0/4;visit:? 0/3;walk:? 0/4;");
	profile_destroy(profile);
}

TEST(merged_inputs_share_function_rows_and_differ_by_host)
{
	struct profile *profile = synthetic_create();
	synthetic_add(profile, "spin", 1);
	synthetic_add_input(profile, "other");
	synthetic_add(profile, "spin", 2);
	assert_rows(profile, "dso,sym", COST_SELF, "app [.] spin 3/3;");
	assert_rows(profile, "host,pid", COST_SELF, "other 100:app 2/2;box 100:app 1/1;");
	assert_rows(profile, "pid", COST_SELF, "100:app 2/2;100:app 1/1;");
	profile_destroy(profile);
}

TEST(container_ids_are_cut_to_twelve_digits)
{
	struct profile *profile = synthetic_create();
	synthetic_add(profile, "spin", 1);
	profile->threads.data[0].cgroup = strpool_add(
		&profile->strings,
		"/system.slice/"
		"docker-0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef.scope");
	assert_rows(profile, "cgroup", COST_SELF, "/system.slice/docker-0123456789ab.scope 1/1;");
	profile_destroy(profile);
}

TEST(a_profile_without_samples_has_no_rows)
{
	struct profile *profile = synthetic_create();
	assert_rows(profile, "comm,cpu,sym", COST_TOTAL, "");
	profile_destroy(profile);
}

TEST(an_unknown_sort_key_gets_the_nearest_or_the_list)
{
	struct sort_keys keys;
	struct arena arena = { 0 };
	struct profile *profile = synthetic_create();
	assert_ok(sort_keys_parse("dso,srclin", &arena, &keys));
	assert_error(sort_keys_check(&keys, profile, NO_ID), "did you mean srcline?");
	assert_ok(sort_keys_parse("overhead", &arena, &keys));
	assert_error(sort_keys_check(&keys, profile, NO_ID), "choose from: comm, pid");
	assert_ok(sort_keys_parse("symbol,sym,dso", &arena, &keys));
	ck_assert_uint_eq(keys.len, 2);
	profile_destroy(profile);
	arena_deinit(&arena);
}
