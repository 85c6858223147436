/* A flame graph as one SVG file, of the widest frames. */
#include "report/model/flame.h"
#include "report/output/asset.h"
#include "report/output/escape.h"
#include "report/output/heading.h"
#include "report/output/views.h"

#include <inttypes.h>
#include <math.h>

ASSET(svg_style, "flame.css");
ASSET(svg_patterns, "patterns.js");
ASSET(svg_script, "flame.js");

/* A change is coloured once it is this many standard deviations of sampling noise. */
#define MIN_SIGMAS 3.0

enum {
	/* Browsers slow down beyond this, so the narrowest frames are left out. */
	MAX_FRAMES = 15000,
	ROW_HEIGHT = 18,
	LINE_HEIGHT = 20,
};

struct shade {
	const char *legend; /* or NULL */
	int hue, saturation, lightness;
};

static const struct shade shades[] = {
	[FLAME_ROOT] = { NULL, 215, 12, 80 },	    [FLAME_COMM] = { "command", 215, 16, 82 },
	[FLAME_TRUNCATED] = { NULL, 0, 0, 90 },	    [FLAME_USER] = { "user", 36, 92, 72 },
	[FLAME_KERNEL] = { "kernel", 208, 72, 77 }, [FLAME_MODULE] = { "module, BPF", 258, 66, 83 },
	[FLAME_JIT] = { "JIT", 125, 48, 73 },	    [FLAME_WAIT] = { NULL, 178, 52, 62 },
};

static const struct shade diff_shades[] = { { "grew", 4, 90, 74 },
					    { "shrank", 214, 90, 74 },
					    { "within noise", 0, 0, 88 } };

/* A frame of the graph, and the flame's items that it stands for. */
struct box {
	uint32_t label;
	uint32_t node; /* 0 for the root and for a command */
	uint32_t depth;
	uint32_t first;
	uint32_t end;
};

typedef VEC(struct box) box_vec;

struct painter {
	struct output *output;
	struct flame flame;
	uint64_t *sums[DIFF_SIDES]; /* of the items before each */
	box_vec boxes;		    /* depth first */
	/* Of the stacks that lack frames in the graph, since those are too narrow or only in the
	 * base. */
	uint64_t left_out[DIFF_SIDES];
	double scale; /* of a diff */
	size_t y;
};

static uint64_t weight_of(const struct painter *painter, const struct box *box, enum diff_side side)
{
	return painter->sums[side] ? painter->sums[side][box->end] - painter->sums[side][box->first]
				   : 0;
}

/* The first item of the range that is past that command's, or else at that node or past it. */
static uint32_t find_end(const struct flame *flame, uint32_t low, uint32_t high, uint32_t comm,
			 uint32_t node)
{
	while (low < high) {
		const uint32_t middle = low + (high - low) / 2;
		const struct flame_item item = flame_item_at(flame, middle);
		if (item.comm == comm && item.node < node)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void list_children(const struct flame *flame, const struct box *box, box_vec *out)
{
	const struct flame_node *nodes = flame->nodes.data;
	for (uint32_t first = box->first, end; first < box->end; first = end) {
		const struct flame_item item = flame_item_at(flame, first);
		uint32_t child = box->depth ? item.node : 0;
		while (child != box->node && nodes[child].parent != box->node)
			child = nodes[child].parent;
		const bool is_own = box->depth && child == box->node;
		end = find_end(flame, first, box->end, item.comm,
			       is_own ? child + 1 : nodes[child].end);
		if (!is_own)
			vec_push(out, (struct box){ box->depth ? nodes[child].label : item.comm,
						    child, box->depth + 1, first, end });
	}
}

/* False if that gives too many. */
static bool choose_boxes(struct painter *painter, uint64_t min_weight)
{
	AUTO_VEC box_vec pending = { 0 }, children = { 0 };
	vec_push(&pending, (struct box){ .end = (uint32_t)painter->flame.items.len });
	painter->boxes.len = painter->left_out[DIFF_BASE] = painter->left_out[DIFF_NEW] = 0;
	while (pending.len && painter->boxes.len < MAX_FRAMES) {
		const struct box box = pending.data[--pending.len];
		vec_push(&painter->boxes, box);
		for (list_children(&painter->flame, &box, &children); children.len;) {
			const struct box *child = &children.data[--children.len];
			const uint64_t weight = weight_of(painter, child, DIFF_NEW);
			if (weight >= min_weight)
				vec_push(&pending, *child);
			else
				painter->left_out[weight ? DIFF_NEW : DIFF_BASE] +=
					weight ?: weight_of(painter, child, DIFF_BASE);
		}
	}
	return !pending.len;
}

static uint64_t *add_up(const struct flame *flame, enum diff_side side)
{
	uint64_t *sums = xcalloc(flame->items.len + 1, sizeof(uint64_t));
	for (size_t i = 0; i < flame->items.len; i++) {
		const struct flame_item item = flame_item_at(flame, i);
		sums[i + 1] = sums[i] + (item.side == side ? item.weight : 0);
	}
	return sums;
}

static void lay_out(struct painter *painter)
{
	const struct flame *flame = &painter->flame;
	painter->sums[DIFF_NEW] = add_up(flame, DIFF_NEW);
	painter->sums[DIFF_BASE] = painter->output->base ? add_up(flame, DIFF_BASE) : NULL;
	uint64_t min_weight = painter->sums[DIFF_NEW][flame->items.len] / 100000 + 1;
	while (!choose_boxes(painter, min_weight) && min_weight < UINT64_MAX / 2)
		min_weight += min_weight / 4 + 1;
}

static double diff_scale(const struct output *output)
{
	const struct sort_keys keys = sort_keys_of(SORT_KEYS_DEFAULT);
	CLEANUP(diff_deinit) struct diff diff;
	diff_init(&diff, output->base, output->selection, &keys, COST_SELF);
	return diff.scale;
}

static double mean_weight(const struct selection *selection)
{
	return (double)selection->whole.weight / (double)MAX(selection->whole.samples, 1U);
}

/* Appends the change to the frame's title, and returns its shade. */
static struct shade describe_change(const struct painter *painter, const struct box *box)
{
	struct output *output = painter->output;
	const double base = (double)weight_of(painter, box, DIFF_BASE),
		     new = (double)weight_of(painter, box, DIFF_NEW) / painter->scale;
	const double noise = sqrt(base * mean_weight(output->base) +
				  new *mean_weight(output->selection) / painter->scale);
	const bool is_noise = fabs(new - base) <= MIN_SIGMAS * noise;
	buffer_printf(&output->text, "; base %.2f%%, ",
		      cost_percent(weight_of(painter, box, DIFF_BASE), output->base->whole.weight));
	if (base > 0)
		buffer_printf(&output->text, "%.2fx", new / base);
	else
		buffer_put_text(&output->text, "new");
	buffer_put_text(&output->text, is_noise ? ", within noise" : "");
	struct shade shade = diff_shades[is_noise ? 2 : new < base];
	if (!is_noise)
		shade.lightness =
			88 - (int)(26 * fmin(2.5 * fabs(new - base) / fmax(new, base), 1));
	return shade;
}

static void put_fill(struct buffer *out, struct shade shade)
{
	buffer_printf(out, "fill=\"hsl(%d,%d%%,%d%%)\"/>", shade.hue, shade.saturation,
		      shade.lightness);
}

static void write_frame(const struct painter *painter, const struct box *box)
{
	struct output *output = painter->output;
	struct buffer *out = &output->text;
	const struct flame_label *label = &painter->flame.labels.data[box->label];
	const char *name = flame_name(&painter->flame, box->label);
	const uint64_t weight = weight_of(painter, box, DIFF_NEW),
		       whole = weight_of(painter, painter->boxes.data, DIFF_NEW);
	const uint64_t before = painter->sums[DIFF_NEW][box->first];
	buffer_printf(out, "<svg x=\"%.5f%%\" y=\"%zu\" width=\"%.5f%%\" height=\"%d\"%s><title>",
		      cost_percent(before, whole), painter->y + box->depth * (size_t)ROW_HEIGHT,
		      cost_percent(weight, whole), ROW_HEIGHT,
		      label->inlined ? " class=\"inlined\"" : "");
	escape_markup(out, name);
	buffer_printf(out, "%s: %.2f%%, %s", label->inlined ? " (inlined)" : "",
		      cost_percent(weight, output->selection->whole.weight),
		      output_weight(output->selection, weight).text);
	struct shade shade = shades[label->kind];
	if (output->base) {
		shade = describe_change(painter, box);
	} else if (label->kind >= FLAME_USER) {
		/* A function keeps its colour from graph to graph. */
		const uint64_t hash = hashmap_hash_bytes(name, strlen(name), 0);
		shade.hue += (int)(hash % 21) - 10;
		shade.lightness += (int)(hash / 21 % 9) - 4 + (label->inlined ? 8 : 0);
	}
	buffer_put_text(out, "</title><rect width=\"100%\" height=\"100%\" ");
	put_fill(out, shade);
	buffer_put_text(out, "<text x=\"4\" y=\"13\">");
	escape_markup(out, name);
	buffer_put_text(out, "</text></svg>\n");
}

static void write_frames(const struct painter *painter)
{
	buffer_printf(&painter->output->text,
		      "<g class=\"frames\" data-weight=\"%" PRIu64 "\" data-whole=\"%" PRIu64
		      "\" data-partial=\"%d\">\n",
		      weight_of(painter, painter->boxes.data, DIFF_NEW),
		      painter->output->selection->whole.weight, painter->left_out[DIFF_NEW] > 0);
	for (size_t i = 0; i < painter->boxes.len && output_drain(painter->output); i++)
		write_frame(painter, &painter->boxes.data[i]);
	buffer_put_text(&painter->output->text, "</g>\n");
}

/* Appends the line, unless it is empty, and empties it. */
static void put_line(struct painter *painter, struct buffer *out, const char *class,
		     struct buffer *line)
{
	if (!line->len)
		return;
	painter->y += LINE_HEIGHT;
	buffer_printf(out, "<text class=\"%s\" x=\"4\" y=\"%zu\">", class, painter->y);
	escape_markup(out, buffer_text(line));
	buffer_put_text(out, "</text>\n");
	line->len = 0;
}

static void put_heading(struct painter *painter, struct buffer *out,
			const struct selection *selection, const char *label)
{
	AUTO_SUMMARY struct summary summary;
	summary_init(&summary, selection);
	AUTO_BUFFER struct buffer line = { 0 };
	buffer_put_text(&line, label);
	heading_put_machine(&line, selection->profile);
	put_line(painter, out, "title", &line);
	if (selection->filter.weight >= WEIGHT_FIELD)
		heading_put_samples(&line, selection);
	else
		buffer_printf(&line, "%" PRIu64 " samples of %s", selection->selected.samples,
			      output_event_name(selection));
	buffer_put_text(&line, ". ");
	heading_put_quality(&line, &summary);
	buffer_put_text(&line, ". ");
	heading_put_filter(&line, &selection->filter);
	put_line(painter, out, "note", &line);
	summary_put_faults(&line, &summary);
	put_line(painter, out, "warning", &line);
	heading_put_omissions(&line, selection->profile);
	put_line(painter, out, "note", &line);
	painter->y += LINE_HEIGHT / 4;
}

static void put_omissions(struct painter *painter, struct buffer *out)
{
	const struct output *output = painter->output;
	AUTO_BUFFER struct buffer line = { 0 };
	if (output->base)
		buffer_printf(
			&line,
			"Widths are the new recording's. Colours compare each frame with the base, "
			"once the %.2fx by which all else changed is taken out.",
			painter->scale);
	put_line(painter, out, "note", &line);
	if (painter->left_out[DIFF_BASE])
		buffer_printf(
			&line,
			"Not drawn: stacks that are only in the base, %.2f%% of it. --export html "
			"shows them.",
			cost_percent(painter->left_out[DIFF_BASE], output->base->whole.weight));
	put_line(painter, out, "note", &line);
	if (painter->left_out[DIFF_NEW])
		buffer_printf(
			&line,
			"Not drawn: the narrowest frames, which %.2f%% of the cost ends in. "
			"--export html has them all.",
			cost_percent(painter->left_out[DIFF_NEW], output->selection->whole.weight));
	put_line(painter, out, "note", &line);
}

static void put_controls(struct painter *painter, struct buffer *out)
{
	const bool is_diff = painter->output->base;
	const struct shade *list = is_diff ? diff_shades : shades;
	const size_t y = painter->y + 4;
	buffer_printf(out,
		      "<foreignObject x=\"4\" y=\"%zu\" width=\"240\" height=\"26\"><input "
		      "xmlns=\"http://www.w3.org/1999/xhtml\" "
		      "type=\"search\" placeholder=\"Search (/)\" "
		      "aria-label=\"Search\"/></foreignObject>\n"
		      "<text class=\"matches\" x=\"254\" y=\"%zu\"></text>\n",
		      y, y + 17);
	size_t x = 440;
	for (size_t i = 0; i < (is_diff ? ARRAY_SIZE(diff_shades) : ARRAY_SIZE(shades)); i++) {
		if (!list[i].legend)
			continue;
		buffer_printf(out, "<rect x=\"%zu\" y=\"%zu\" width=\"12\" height=\"12\" ", x,
			      y + 7);
		put_fill(out, list[i]);
		buffer_printf(out, "<text class=\"note\" x=\"%zu\" y=\"%zu\">%s</text>\n", x + 17,
			      y + 17, list[i].legend);
		x += 36 + 7 * strlen(list[i].legend);
	}
	buffer_printf(out,
		      "<text class=\"status note\" x=\"4\" y=\"%zu\">Callers are above callees. "
		      "Click a frame to zoom in, and press Esc to see all again.</text>\n",
		      y + 44);
	painter->y = y + 54;
}

void svg_write(struct output *output)
{
	struct painter painter = { .output = output,
				   .scale = output->base ? diff_scale(output) : 1 };
	flame_init(&painter.flame, output->selection, output->base, FLAME_FOR_NAMES);
	lay_out(&painter);
	AUTO_BUFFER struct buffer top = { 0 };
	put_heading(&painter, &top, output->selection, output->base ? "New: " : "");
	if (output->base)
		put_heading(&painter, &top, output->base, "Base: ");
	put_omissions(&painter, &top);
	put_controls(&painter, &top);
	size_t rows = 1;
	vec_for_each(box, &painter.boxes)
		rows = MAX(rows, box->depth + (size_t)1);

	struct buffer *out = &output->text;
	buffer_printf(out,
		      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"flame\" width=\"100%%\" "
		      "height=\"%zu\">\n<style>\n%s</style>\n",
		      painter.y + rows * ROW_HEIGHT + 4, svg_style);
	buffer_put(out, top.data, top.len);
	write_frames(&painter);
	buffer_printf(out, "<script><![CDATA[\n%s%s]]></script>\n</svg>\n", svg_patterns,
		      svg_script);
	flame_deinit(&painter.flame);
	vec_deinit(&painter.boxes);
	free(painter.sums[DIFF_BASE]);
	free(painter.sums[DIFF_NEW]);
}
