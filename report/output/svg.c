#include "report/output/svg.h"

#include "report/model/flame.h"
#include "report/output/asset.h"
#include "report/output/escape.h"
#include "report/output/heading.h"
#include "report/output/views.h"

#include <inttypes.h>
#include <math.h>

ASSET(svg_style, "flame.css");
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

static const struct shade diff_shades[] = { { "more than base", 4, 90, 74 },
					    { "less", 214, 90, 74 },
					    { "within noise", 0, 0, 88 } };

struct painter {
	struct output *output;
	struct flame flame;
	uint64_t min_weight;
	double scale; /* of a diff */
	size_t y;
};

static uint64_t weight_of(const struct painter *painter, uint32_t node)
{
	return painter->flame.nodes.data[node].total[DIFF_NEW];
}

static uint64_t choose_min_weight(const struct painter *painter)
{
	const uint64_t whole = weight_of(painter, 0);
	uint64_t min_weight = whole / 100000 + 1;
	AUTO_VEC u64_vec weights = { 0 };
	for (uint32_t node = 0; node < painter->flame.nodes.len; node++)
		if (weight_of(painter, node) >= min_weight)
			vec_push(&weights, weight_of(painter, node));
	if (weights.len <= MAX_FRAMES)
		return min_weight;
	vec_sort(&weights, vec_compare_u64);
	min_weight = weights.data[weights.len - MAX_FRAMES - 1];
	return min_weight + (min_weight < whole);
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
static struct shade describe_change(const struct painter *painter, const struct flame_node *node)
{
	struct output *output = painter->output;
	const double base = (double)node->total[DIFF_BASE],
		     new = (double)node->total[DIFF_NEW] / painter->scale;
	const double noise = sqrt(base * mean_weight(output->base) +
				  new *mean_weight(output->selection) / painter->scale);
	const bool is_noise = fabs(new - base) <= MIN_SIGMAS * noise;
	buffer_printf(&output->text, "; base %.2f%%, ",
		      cost_percent(node->total[DIFF_BASE], output->base->whole.weight));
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

static void write_frame(const struct painter *painter, const struct flame_node *node,
			uint64_t before)
{
	struct output *output = painter->output;
	struct buffer *out = &output->text;
	const struct flame_label *label = &painter->flame.labels.data[node->label];
	const char *name = flame_name(&painter->flame, node->label);
	const uint64_t weight = node->total[DIFF_NEW], whole = weight_of(painter, 0);
	buffer_printf(out, "<svg x=\"%.5f%%\" y=\"%zu\" width=\"%.5f%%\" height=\"%d\"%s><title>",
		      cost_percent(before, whole), painter->y + node->depth * (size_t)ROW_HEIGHT,
		      cost_percent(weight, whole), ROW_HEIGHT,
		      label->inlined ? " class=\"inlined\"" : "");
	escape_markup(out, name);
	buffer_printf(out, "%s: %.2f%%, %s", label->inlined ? " (inlined)" : "",
		      cost_percent(weight, output->selection->whole.weight),
		      output_weight(output->selection, weight).text);
	struct shade shade = shades[label->kind];
	if (output->base) {
		shade = describe_change(painter, node);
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
	const struct flame *flame = &painter->flame;
	buffer_printf(&painter->output->text, "<g class=\"frames\" data-weight=\"%" PRIu64 "\">\n",
		      weight_of(painter, 0));
	AUTO_VEC u64_vec next_at_depth = { 0 };
	vec_for_each(index, &flame->order) {
		const struct flame_node *node = &flame->nodes.data[*index];
		vec_resize(&next_at_depth, node->depth + (size_t)2);
		const uint64_t before = next_at_depth.data[node->depth];
		next_at_depth.data[node->depth + 1] = before;
		next_at_depth.data[node->depth] += node->total[DIFF_NEW];
		if (node->total[DIFF_NEW] >= painter->min_weight)
			write_frame(painter, node, before);
		if (!output_drain(painter->output))
			break;
	}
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
	painter->y += LINE_HEIGHT / 4;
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
	size_t x = 380;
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

static void write_graph(struct output *output, bool with_heading)
{
	struct painter painter = { .output = output,
				   .scale = output->base ? diff_scale(output) : 1 };
	flame_init(&painter.flame, output->selection, output->base);
	painter.min_weight = choose_min_weight(&painter);
	AUTO_BUFFER struct buffer top = { 0 };
	if (with_heading)
		put_heading(&painter, &top, output->selection, output->base ? "New: " : "");
	if (with_heading && output->base)
		put_heading(&painter, &top, output->base, "Base: ");
	put_controls(&painter, &top);
	size_t rows = 1;
	vec_for_each(node, &painter.flame.nodes)
		if (node->total[DIFF_NEW] >= painter.min_weight)
			rows = MAX(rows, node->depth + (size_t)1);

	struct buffer *out = &output->text;
	buffer_printf(out,
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"flame\" width=\"100%%\" "
		      "height=\"%zu\">\n<style>\n%s</style>\n",
		      painter.y + rows * ROW_HEIGHT + 4, svg_style);
	buffer_put(out, top.data, top.len);
	write_frames(&painter);
	buffer_printf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", svg_script);
	flame_deinit(&painter.flame);
}

void svg_write_bare(struct output *output)
{
	write_graph(output, false);
}

void svg_write(struct output *output)
{
	buffer_put_text(&output->text, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
	write_graph(output, true);
}
