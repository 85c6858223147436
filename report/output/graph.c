#include "report/output/graph.h"

#include "libcommon/base/parallel.h"
#include "libcommon/base/text.h"
#include "report/model/calltree.h"
#include "report/model/names.h"
#include "report/output/escape.h"

#include <inttypes.h>
#include <math.h>

/* What keeps graphs short when the user sets no limit. */
#define SHORT_MIN_PERCENT 0.5
#define SHORT_MIN_PERCENT_OF_ROW 4.0

enum {
	GRAPHS_MADE_AHEAD = 4096,
	/* With --children every caller and callee has a row and a graph of its own. */
	SHORT_TOTAL_DEPTH = 3,
	SHORT_CALLER_DEPTH = 32,
	SHORT_NAME_WIDTH = 100,
	MIN_NAME_WIDTH = 24,
	MAX_FORKS = 500,
	INDENT = 10,
	WRAP_INDENT = 5,
};

struct glyphs {
	const char *fork, *last, *trunk, *arrows[2], *more;
};

static const struct glyphs ascii = {
	"|- ", "`- ", "|  ", { [CALLS_UP] = "<-", [CALLS_DOWN] = "->" }, "..."
};
static const struct glyphs unicode = {
	"├─ ", "└─ ", "│  ", { [CALLS_UP] = "←", [CALLS_DOWN] = "→" }, "…"
};

struct printer {
	struct output *output;
	const struct glyphs *glyphs;
	struct calltree *tree;
	double min_percent;
	size_t max_depth;
	size_t forks;
	bool is_short;	      /* the user has set no limit */
	struct buffer margin; /* what each line starts with */
	struct buffer word;
	size_t column;
};

static double percent_of(const struct printer *printer, uint32_t node)
{
	return selection_percent(printer->output->selection, printer->tree->nodes.data[node].total);
}

static bool is_start_up(const struct printer *printer, uint32_t node)
{
	const struct call_node *it = &printer->tree->nodes.data[node];
	return it->function != NO_ID && names_can_be_start_up(printer->tree->profile, it->function);
}

/* Going up: whether such frames are all that is left of the stacks. */
static bool leads_only_to_start_up(struct printer *printer, uint32_t node)
{
	if (!is_start_up(printer, node))
		return false;
	calltree_expand(printer->tree, node);
	const struct call_node it = printer->tree->nodes.data[node];
	for (uint32_t i = 0; i < it.child_count; i++)
		if (!leads_only_to_start_up(printer, it.first_child + i))
			return false;
	return true;
}

/* Appends the children to show. Returns whether it has left out any that would tell something. */
static bool list_children(struct printer *printer, uint32_t node, bool is_outermost, u32_vec *out)
{
	calltree_expand(printer->tree, node);
	const struct call_node it = printer->tree->nodes.data[node];
	const bool goes_up = printer->tree->direction == CALLS_UP;
	bool has_more = false;
	for (uint32_t child = it.first_child; child < it.first_child + it.child_count; child++) {
		if (percent_of(printer, child) < printer->min_percent)
			return true;
		const struct call_node *callee = &printer->tree->nodes.data[child];
		if (printer->is_short && !goes_up && is_outermost && is_start_up(printer, child) &&
		    call_node_has_children(callee) &&
		    callee->self.weight <= callee->total.weight / 100)
			has_more |= list_children(printer, child, true, out);
		else if (!printer->is_short || !goes_up || node == CALLTREE_ROOT ||
			 !leads_only_to_start_up(printer, child))
			vec_push(out, child);
	}
	return has_more;
}

static void put_figure(struct printer *printer, struct cost cost, uint32_t parent)
{
	const struct view_options *options = &printer->output->options;
	if (options->figure != FIGURE_PERCENT)
		buffer_printf(&printer->word, "%" PRIu64 " ",
			      options->figure == FIGURE_COUNT ? cost.samples : cost.weight);
	else
		buffer_printf(&printer->word, "%.2f%% ",
			      options->shape == SHAPE_FRACTAL
				      ? cost_percent(cost.weight,
						     printer->tree->nodes.data[parent].total.weight)
				      : selection_percent(printer->output->selection, cost));
}

static void put_name(struct printer *printer, uint32_t node)
{
	const struct call_node *it = &printer->tree->nodes.data[node];
	struct buffer *word = &printer->word;
	const size_t start = word->len, width = output_line_width(printer->output);
	const char *suffix = it->kind == CALL_INLINED ? " (inlined)" : "";
	const char *again = it->recursive ? " (recursive)" : "";
	text_put_safe(word, calltree_name(printer->tree, node));
	const size_t taken = output_width(buffer_text(&printer->margin)) + WRAP_INDENT + start +
			     strlen(suffix) + strlen(again) + 3;
	const size_t room = MIN(MAX(width - MIN(width, taken), (size_t)MIN_NAME_WIDTH),
				(size_t)SHORT_NAME_WIDTH);
	if (printer->is_short && word->len - start > room + 3) {
		/* The end of a long C++ name says the most. */
		size_t from = start + room / 3, to = word->len - 2 * room / 3;
		while ((word->data[from] & 0xc0) == 0x80)
			from--;
		while (to < word->len && (word->data[to] & 0xc0) == 0x80)
			to++;
		vec_splice(word, from, to - from, strlen(printer->glyphs->more));
		memcpy(word->data + from, printer->glyphs->more, strlen(printer->glyphs->more));
	}
	buffer_put_text(word, suffix);
	buffer_put_text(word, again);
}

static void start_line(struct printer *printer)
{
	buffer_put(&printer->output->text, printer->margin.data, printer->margin.len);
	printer->column = output_width(buffer_text(&printer->margin));
}

/* Continues the chain with `word`, on a new line if it does not fit. */
static void write_word(struct printer *printer)
{
	struct buffer *out = &printer->output->text;
	const size_t width = output_width(buffer_text(&printer->word));
	if (printer->column + width > output_line_width(printer->output)) {
		buffer_put_u8(out, '\n');
		start_line(printer);
		buffer_printf(out, "%*s", WRAP_INDENT, "");
		printer->column += WRAP_INDENT;
	}
	buffer_put(out, printer->word.data, printer->word.len);
	printer->column += width;
	printer->word.len = 0;
}

static void write_branches(struct printer *printer, const u32_vec *nodes, uint32_t parent,
			   size_t depth);

/* Writes a node and those that follow it without a fork, then the branches of the fork. */
static void write_branch(struct printer *printer, uint32_t node, uint32_t parent, size_t depth,
			 bool is_last)
{
	struct output *output = printer->output;
	start_line(printer);
	buffer_put_text(&output->text, is_last ? printer->glyphs->last : printer->glyphs->fork);
	const size_t margin_len = printer->margin.len;
	buffer_put_text(&printer->margin, is_last ? "   " : printer->glyphs->trunk);
	uint32_t stated = node;
	put_figure(printer, printer->tree->nodes.data[node].total, parent);
	put_name(printer, node);
	buffer_put(&output->text, printer->word.data, printer->word.len);
	printer->column += 3 + output_width(buffer_text(&printer->word));
	printer->word.len = 0;

	const char *arrow = printer->glyphs->arrows[printer->tree->direction];
	AUTO_VEC u32_vec children = { 0 };
	bool has_more = list_children(printer, node, false, &children);
	for (; depth < printer->max_depth && children.len == 1; depth++) {
		parent = node;
		node = children.data[--children.len];
		buffer_printf(&printer->word, " %s ", arrow);
		if (round(100 * percent_of(printer, node)) !=
		    round(100 * percent_of(printer, stated)))
			put_figure(printer, printer->tree->nodes.data[stated = node].total, parent);
		put_name(printer, node);
		write_word(printer);
		has_more = list_children(printer, node, false, &children);
	}
	const bool goes_on =
		depth < printer->max_depth && printer->forks < MAX_FORKS && children.len;
	if (!goes_on && (has_more || children.len)) {
		buffer_printf(&printer->word, " %s %s", arrow, printer->glyphs->more);
		write_word(printer);
	}
	buffer_put_u8(&output->text, '\n');
	if (goes_on && output_drain(output))
		write_branches(printer, &children, node, depth);
	printer->margin.len = margin_len;
}

static void write_branches(struct printer *printer, const u32_vec *nodes, uint32_t parent,
			   size_t depth)
{
	printer->forks++;
	for (size_t i = 0; i < nodes->len; i++)
		write_branch(printer, nodes->data[i], parent, depth + 1, i + 1 == nodes->len);
	printer->forks--;
}

static int compare_totals(const void *left, const void *right, void *context)
{
	const struct call_node *nodes = context;
	const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	return COMPARE(nodes[b].total.weight, nodes[a].total.weight) ?: COMPARE(a, b);
}

static bool write_tree(struct printer *printer, bool starts_at_roots)
{
	AUTO_VEC u32_vec children = { 0 };
	list_children(printer, CALLTREE_ROOT, starts_at_roots, &children);
	if (!children.len)
		return false;
	if (starts_at_roots)
		qsort_r(children.data, children.len, sizeof(*children.data), compare_totals,
			printer->tree->nodes.data);
	write_branches(printer, &children, CALLTREE_ROOT, 0);
	return true;
}

static void write_path(struct printer *printer, uint32_t end)
{
	const struct calltree *tree = printer->tree;
	struct buffer *out = &printer->output->text;
	const bool is_folded = printer->output->options.shape == SHAPE_FOLDED;
	AUTO_VEC u32_vec path = { 0 };
	for (uint32_t node = end; node != NO_ID; node = tree->nodes.data[node].parent)
		if (node != CALLTREE_ROOT || tree->nodes.data[node].function != NO_ID)
			vec_push(&path, node);
	put_figure(printer, tree->nodes.data[end].self, CALLTREE_ROOT);
	buffer_printf(out, "%*s%.*s", is_folded ? 0 : INDENT, "",
		      (int)printer->word.len - !is_folded, buffer_text(&printer->word));
	printer->word.len = 0;
	while (path.len) {
		const char *name = calltree_name(tree, path.data[--path.len]);
		if (!is_folded)
			buffer_printf(out, "\n%*s", INDENT + WRAP_INDENT, "");
		(is_folded ? escape_folded : text_put_safe)(out, name);
		if (is_folded && path.len)
			buffer_put_u8(out, ';');
	}
	buffer_put_u8(out, '\n');
}

static int compare_selves(const void *left, const void *right, void *context)
{
	const struct call_node *nodes = context;
	const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	return COMPARE(nodes[b].self.weight, nodes[a].self.weight) ?: COMPARE(a, b);
}

/* Whole stacks, costliest first. */
static bool write_paths(struct printer *printer)
{
	struct calltree *tree = printer->tree;
	AUTO_VEC u32_vec ends = { 0 };
	for (uint32_t node = 0; node < tree->nodes.len; node++) {
		if (percent_of(printer, node) < printer->min_percent)
			continue;
		calltree_expand(tree, node);
		const struct cost self = tree->nodes.data[node].self;
		if (self.samples &&
		    selection_percent(printer->output->selection, self) >= printer->min_percent)
			vec_push(&ends, node);
	}
	if (ends.len)
		qsort_r(ends.data, ends.len, sizeof(*ends.data), compare_selves, tree->nodes.data);
	for (size_t i = 0; i < ends.len && output_drain(printer->output); i++)
		write_path(printer, ends.data[i]);
	return ends.len;
}

static bool graph_write(struct output *output, struct table *table, const struct table_row *row)
{
	const struct view_options *options = &output->options;
	const double percent =
		selection_percent(output->selection, table_row_cost(row, options->order));
	struct printer printer = { .output = output,
				   .glyphs = options->utf8 ? &unicode : &ascii,
				   .min_percent = options->graph_limit,
				   .max_depth = SIZE_MAX,
				   .is_short = options->graph_limit < 0 };
	const bool lists_paths = options->shape >= SHAPE_FLAT;
	if (printer.is_short) {
		printer.min_percent =
			fmax(SHORT_MIN_PERCENT, percent * SHORT_MIN_PERCENT_OF_ROW / 100);
		/* Someone who names a function wants its graph, however small it is. */
		if (output->selection->filter.symbols.len)
			printer.min_percent = percent * SHORT_MIN_PERCENT_OF_ROW / 100;
		else if (options->order == COST_TOTAL && sort_keys_have(&table->keys, "sym"))
			printer.max_depth = SHORT_TOTAL_DEPTH;
		else if (options->graph == GRAPH_CALLEE)
			printer.max_depth = SHORT_CALLER_DEPTH;
	}
	if (options->graph == GRAPH_NONE || percent < printer.min_percent)
		return false;
	AUTO_CALLTREE struct calltree *tree =
		calltree_of_row(table, row, options->graph == GRAPH_CALLEE ? CALLS_UP : CALLS_DOWN,
				options->order, !lists_paths);
	printer.tree = tree;
	buffer_printf(&printer.margin, "%*s", INDENT, "");
	const bool has_written =
		lists_paths ? write_paths(&printer)
			    : write_tree(&printer,
					 options->graph == GRAPH_CALLER &&
						 tree->nodes.data[CALLTREE_ROOT].function == NO_ID);
	buffer_deinit(&printer.margin);
	buffer_deinit(&printer.word);
	return has_written;
}

static void make_graph(void *context, size_t index)
{
	struct graphs *graphs = context;
	struct output own = *graphs->output;
	own.file = NULL;
	own.text = (struct buffer){ 0 };
	if (!graph_write(&own, graphs->table, graphs->rows[graphs->first_made + index]))
		buffer_deinit(&own.text);
	graphs->made.data[index] = own.text;
}

bool graphs_write(struct graphs *graphs, size_t index)
{
	const struct view_options *options = &graphs->output->options;
	if (options->graph_limit >= 0)
		return graph_write(graphs->output, graphs->table, graphs->rows[index]);
	if (index == graphs->first_made + graphs->made.len) {
		calltree_prepare_rows(graphs->table,
				      options->graph == GRAPH_CALLEE ? CALLS_UP : CALLS_DOWN,
				      options->order);
		graphs->first_made = index;
		vec_resize(&graphs->made, MIN(graphs->count - index, (size_t)GRAPHS_MADE_AHEAD));
		parallel_for(graphs->made.len, make_graph, graphs);
	}
	AUTO_BUFFER struct buffer text = graphs->made.data[index - graphs->first_made];
	graphs->made.data[index - graphs->first_made] = (struct buffer){ 0 };
	buffer_put(&graphs->output->text, text.data, text.len);
	return text.len;
}

void graphs_deinit(struct graphs *graphs)
{
	vec_for_each(text, &graphs->made)
		buffer_deinit(text);
	vec_deinit(&graphs->made);
}

void graph_put_legend(struct buffer *out, const struct view_options *options)
{
	buffer_printf(out, "Under each row: %s%s; -g none hides them%s",
		      options->graph == GRAPH_CALLEE ? "its callers"
		      : options->order == COST_TOTAL ? "its callees"
						     : "the calls that lead to it",
		      options->shape == SHAPE_FRACTAL ? ", as shares of their parents" : "",
		      options->graph_limit < 0 ? ", -g 0.1 shows more" : "");
}
