#include "report/output/graph.h"

#include "libcommon/base/text.h"
#include "report/model/calltree.h"

#include <math.h>

/* What keeps graphs short when the user sets no limit. */
#define SHORT_MIN_PERCENT 0.5
#define SHORT_MIN_PERCENT_OF_ROW 4.0

enum {
	/* With --children every caller and callee has a row and a graph of its own. */
	SHORT_TOTAL_DEPTH = 3,
	SHORT_CALLER_DEPTH = 32,
	SHORT_NAME_WIDTH = 100,
	LINE_WIDTH = 100,
	MAX_FORKS = 500,
	INDENT = 10,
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
	struct buffer margin; /* what each line starts with */
	struct buffer word;
	size_t column;
};

static double percent_of(const struct printer *printer, uint32_t node)
{
	return selection_percent(printer->output->selection, printer->tree->nodes.data[node].total);
}

/* They are the node's first ones. */
static uint32_t count_shown_children(struct printer *printer, uint32_t node)
{
	calltree_expand(printer->tree, node);
	const struct call_node *it = &printer->tree->nodes.data[node];
	uint32_t count = 0;
	while (count < it->child_count &&
	       percent_of(printer, it->first_child + count) >= printer->min_percent)
		count++;
	return count;
}

static void put_name(struct printer *printer, uint32_t node)
{
	const struct call_node *it = &printer->tree->nodes.data[node];
	struct buffer *word = &printer->word;
	const size_t start = word->len;
	text_put_safe(word, calltree_name(printer->tree, node));
	if (printer->output->options.graph_limit < 0 && word->len - start > SHORT_NAME_WIDTH) {
		/* The end of a long C++ name says the most. */
		size_t from = start + SHORT_NAME_WIDTH / 3,
		       to = word->len - 2 * SHORT_NAME_WIDTH / 3;
		while ((word->data[from] & 0xc0) == 0x80)
			from--;
		while (to < word->len && (word->data[to] & 0xc0) == 0x80)
			to++;
		vec_splice(word, from, to - from, strlen(printer->glyphs->more));
		memcpy(word->data + from, printer->glyphs->more, strlen(printer->glyphs->more));
	}
	if (it->kind == CALL_INLINED)
		buffer_put_text(word, " (inlined)");
	if (it->recursive)
		buffer_put_text(word, " (recursive)");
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
	if (printer->column + width > LINE_WIDTH) {
		buffer_put_u8(out, '\n');
		start_line(printer);
		buffer_put_text(out, "     ");
		printer->column += 5;
	}
	buffer_put(out, printer->word.data, printer->word.len);
	printer->column += width;
	printer->word.len = 0;
}

static void write_children(struct printer *printer, uint32_t node, size_t depth);

/* Writes a node and those that follow it without a fork, then the branches of the fork. */
static void write_branch(struct printer *printer, uint32_t node, size_t depth, bool is_last)
{
	struct output *output = printer->output;
	start_line(printer);
	buffer_put_text(&output->text, is_last ? printer->glyphs->last : printer->glyphs->fork);
	const size_t margin_len = printer->margin.len;
	buffer_put_text(&printer->margin, is_last ? "   " : printer->glyphs->trunk);
	double stated = percent_of(printer, node);
	buffer_printf(&printer->word, "%.2f%% ", stated);
	put_name(printer, node);
	buffer_put(&output->text, printer->word.data, printer->word.len);
	printer->column += 3 + output_width(buffer_text(&printer->word));
	printer->word.len = 0;

	const char *arrow = printer->glyphs->arrows[printer->tree->direction];
	for (; depth < printer->max_depth && count_shown_children(printer, node) == 1; depth++) {
		node = printer->tree->nodes.data[node].first_child;
		buffer_printf(&printer->word, " %s ", arrow);
		if (round(100 * percent_of(printer, node)) != round(100 * stated))
			buffer_printf(&printer->word, "%.2f%% ",
				      stated = percent_of(printer, node));
		put_name(printer, node);
		write_word(printer);
	}
	const bool goes_on = depth < printer->max_depth && printer->forks < MAX_FORKS &&
			     count_shown_children(printer, node);
	if (!goes_on && call_node_has_children(&printer->tree->nodes.data[node])) {
		buffer_printf(&printer->word, " %s %s", arrow, printer->glyphs->more);
		buffer_put(&output->text, printer->word.data, printer->word.len);
		printer->word.len = 0;
	}
	buffer_put_u8(&output->text, '\n');
	if (goes_on && output_drain(output))
		write_children(printer, node, depth);
	printer->margin.len = margin_len;
}

static void write_children(struct printer *printer, uint32_t node, size_t depth)
{
	const uint32_t count = count_shown_children(printer, node);
	printer->forks++;
	for (uint32_t i = 0; i < count; i++)
		write_branch(printer, printer->tree->nodes.data[node].first_child + i, depth + 1,
			     i + 1 == count);
	printer->forks--;
}

bool graph_write(struct output *output, struct table *table, const struct table_row *row)
{
	const struct view_options *options = &output->options;
	const double percent =
		selection_percent(output->selection, table_row_cost(row, options->order));
	struct printer printer = { .output = output,
				   .glyphs = options->utf8 ? &unicode : &ascii,
				   .min_percent = options->graph_limit,
				   .max_depth = SIZE_MAX };
	if (options->graph_limit < 0) {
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
				options->order, true);
	printer.tree = tree;
	buffer_printf(&printer.margin, "%*s", INDENT, "");
	write_children(&printer, CALLTREE_ROOT, 0);
	buffer_deinit(&printer.margin);
	buffer_deinit(&printer.word);
	return count_shown_children(&printer, CALLTREE_ROOT) > 0;
}

void graph_put_legend(struct buffer *out, const struct view_options *options)
{
	buffer_printf(out, "Under each row: %s; -g none hides them%s",
		      options->graph == GRAPH_CALLEE ? "its callers"
		      : options->order == COST_TOTAL ? "its callees"
						     : "the calls that lead to it",
		      options->graph_limit < 0 ? ", -g 0.1 shows more" : "");
}
