#include "report/model/calltree.h"
#include "report/model/names.h"
#include "tests/unit/synthetic.h"
#include "tests/unit/unit.h"

/* "NAME TOTAL/SELF(CHILD,CHILD)", in samples; '*' marks recursion and '~' an inlined function. */
static void put_tree(struct buffer *out, struct calltree *tree, uint32_t index)
{
	calltree_expand(tree, index);
	const struct call_node node = tree->nodes.data[index];
	buffer_printf(out, "%s%s%s %u/%u", node.kind == CALL_INLINED ? "~" : "",
		      calltree_name(tree, index), node.recursive ? "*" : "",
		      (unsigned)node.total.samples, (unsigned)node.self.samples);
	for (uint32_t i = 0; i < node.child_count; i++) {
		buffer_put_u8(out, i ? ',' : '(');
		put_tree(out, tree, node.first_child + i);
	}
	buffer_put_text(out, node.child_count ? ")" : "");
}

static void assert_tree(struct calltree *tree, const char *expected)
{
	AUTO_BUFFER struct buffer text = { 0 };
	put_tree(&text, tree, CALLTREE_ROOT);
	ck_assert_str_eq(buffer_text(&text), expected);
	calltree_destroy(tree);
}

static struct profile *example(void)
{
	struct profile *profile = synthetic_create();
	synthetic_add(profile, "main>run;sort;sort+4;less", 4);
	synthetic_add(profile, "main>run;sort+8", 2);
	synthetic_add(profile, ";less", 1);
	return profile;
}

TEST(whole_trees_show_inlined_frames_and_truncation)
{
	struct profile *profile = example();
	struct selection *selection = selection_create(profile, &(struct filter){ 0 });
	assert_tree(calltree_create(selection, CALLS_DOWN, false),
		    "all 7/0(main 6/0(~run 6/0(sort 6/2(sort 4/0(less 4/4)))),[truncated] 1/0(less "
		    "1/1))");
	assert_tree(calltree_create(selection, CALLS_UP, true),
		    "all 7/0(less 5/0(sort* 4/0(~run 4/0(main 4/4)),[truncated] 1/1),sort 2/0(~run "
		    "2/0(main 2/2)))");
	selection_destroy(selection);
	profile_destroy(profile);
}

TEST(a_row_expands_by_its_self_or_its_total_cost)
{
	struct profile *profile = example();
	struct selection *selection = selection_create(profile, &(struct filter){ 0 });
	const struct sort_keys keys = sort_keys_of("sym");
	struct table *table = table_create(selection, &keys, true);
	const struct table_row *sort = &table->rows.data[1];
	assert_tree(calltree_of_row(table, sort, CALLS_UP, COST_SELF, true),
		    "sort 2/0(~run 2/0(main 2/2))");
	assert_tree(calltree_of_row(table, sort, CALLS_UP, COST_TOTAL, true),
		    "sort 6/0(~run 6/0(main 6/6))");
	assert_tree(calltree_of_row(table, sort, CALLS_DOWN, COST_TOTAL, true),
		    "sort* 6/2(less 4/4)");
	assert_tree(calltree_of_row(table, sort, CALLS_DOWN, COST_SELF, true),
		    "all 2/0(main 2/0(~run 2/0(sort 2/2)))");
	table_destroy(table);
	selection_destroy(selection);
	profile_destroy(profile);
}

/* Expands it all and checks that no node loses cost. Returns how many frames its samples have. */
static uint64_t check_sums(struct calltree *tree)
{
	uint64_t frames = 0;
	for (uint32_t index = 0; index < tree->nodes.len; index++) {
		calltree_expand(tree, index);
		const struct call_node *node = &tree->nodes.data[index];
		struct cost sum = node->self;
		for (uint32_t i = 0; i < node->child_count; i++)
			cost_add(&sum, tree->nodes.data[node->first_child + i].total);
		if (sum.weight != node->total.weight || sum.samples != node->total.samples ||
		    call_node_has_children(node) != (node->child_count > 0))
			ck_abort_msg("node %u does not add up", index);
		frames += index ? node->total.samples : 0;
	}
	return frames;
}

static uint64_t count_frames(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	uint64_t count = 0;
	selection_for_each(sample, selection) {
		const struct profile_stack *node =
			&profile->stacks.data[profile->samples.stack[sample]];
		for (; node->depth; node = &profile->stacks.data[node->parent])
			count += frame_levels(profile, node->frame);
		count += stack_end_is_truncated(node->end);
	}
	return count;
}

static void check_rows(struct selection *selection, const char *sort)
{
	const struct sort_keys keys = sort_keys_of(sort);
	AUTO_TABLE struct table *table = table_create(selection, &keys, true);
	vec_for_each(row, &table->rows) {
		for (unsigned variant = 0; variant < 8; variant++) {
			const enum cost_kind kind = variant >> 1 & 1;
			AUTO_CALLTREE struct calltree *tree =
				calltree_of_row(table, row, variant & 1, kind, variant >> 2);
			check_sums(tree);
			ck_assert_uint_eq(tree->nodes.data[CALLTREE_ROOT].total.weight,
					  table_row_cost(row, kind).weight);
		}
	}
}

TEST(random_trees_hold_every_frame_and_add_up_to_their_rows)
{
	struct filter filters[2] = { [1] = { .space = SPACE_KERNEL, .no_idle = true } };
	for (uint64_t seed = 0; seed < 4; seed++) {
		struct profile *profile = synthetic_random(seed, 6, 300);
		struct selection *selection = selection_create(profile, &filters[seed % 2]);
		for (enum call_direction direction = CALLS_UP; direction <= CALLS_DOWN;
		     direction++) {
			AUTO_CALLTREE struct calltree *tree =
				calltree_create(selection, direction, false);
			ck_assert_uint_eq(check_sums(tree), count_frames(selection));
			ck_assert_uint_eq(tree->nodes.data[CALLTREE_ROOT].total.weight,
					  selection->selected.weight);
		}
		check_rows(selection, "comm,sym");
		check_rows(selection, "dso");
		check_rows(selection, "cpu");
		selection_destroy(selection);
		profile_destroy(profile);
	}
}
