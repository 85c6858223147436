#include "report/tui/paint.h"

#include "libcommon/base/text.h"
#include "report/model/field.h"

enum code_kind paint_kind_of_function(const struct profile *profile, uint32_t function)
{
	if (function == NO_ID)
		return CODE_NONE;
	const enum object_kind kind =
		profile->objects.data[profile->functions.data[function].object].kind;
	if (!object_kind_is_kernel(kind))
		return object_kind_is_jit(kind) ? CODE_JIT : CODE_USER;
	return kind == OBJECT_KERNEL || kind == OBJECT_UNKNOWN_KERNEL ? CODE_KERNEL : CODE_MODULE;
}

enum style paint_name_style(enum code_kind kind)
{
	return kind == CODE_NONE ? STYLE_DIM : (enum style)(STYLE_USER + (int)kind);
}

enum style paint_heat(double percent)
{
	return percent >= COST_HOT_PERCENT    ? STYLE_HOT
	       : percent >= COST_WARM_PERCENT ? STYLE_WARM
					      : STYLE_PLAIN;
}

void paint_percent(struct pen *pen, struct cost part, uint64_t whole)
{
	const double percent = cost_percent(part.weight, whole);
	if (part.samples)
		pen_printf(pen, paint_heat(percent), "%*.2f%%", PERCENT_WIDTH - 1, percent);
	else
		pen->x += PERCENT_WIDTH;
}

void paint_title(struct pen *pen, const char *title, int width, int gap)
{
	const int end = pen->x + width;
	/* A tracepoint's system tells less than its name. A short tail is only a modifier. */
	const char *colon = strchr(title, ':');
	if (colon && strlen(colon) > strlen(":pppu") &&
	    canvas_measure(pen->canvas, title) > width - gap)
		title = colon + 1;
	pen->x = end - MIN(canvas_measure(pen->canvas, title), width - gap);
	pen_name(pen, STYLE_BOLD, title, end - pen->x);
	pen->x = end;
}

void paint_bar(struct pen *pen, double percent, int width)
{
	static const char *const eighths[] = { " ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" };
	int left = (int)(percent / 100 * width * 8 + 0.5);
	for (int i = 0; i < width; i++, left -= 8) {
		const int filled = MIN(MAX(left, 0), 8);
		pen_text(pen, STYLE_DIM,
			 canvas_glyph(pen->canvas, eighths[filled], filled >= 4 ? "#" : " "));
	}
}

void paint_put_samples(struct buffer *out, uint64_t samples)
{
	buffer_printf(out, "%s sample%s", text_count(samples).text, text_plural(samples));
}

void paint_put_time(struct buffer *out, const struct selection *selection, struct cost cost)
{
	if (cost.samples && selection_weighs_time(selection))
		buffer_printf(out, " (%s)", text_duration(cost.weight).text);
}

const char *paint_object_name(const struct profile *profile, uint32_t function)
{
	if (function == NO_ID)
		return "";
	return profile_text(profile,
			    profile->objects.data[profile->functions.data[function].object].name);
}

void paint_object(struct pen *pen, const struct profile *profile, uint32_t function, int width)
{
	pen_name(pen, paint_name_style(paint_kind_of_function(profile, function)),
		 paint_object_name(profile, function), width);
}

void paint_detail(struct canvas *canvas, const char *name, const char *facts)
{
	struct pen pen = pen_at(canvas, 0, canvas->height - 1);
	pen_fill(&pen, STYLE_DIM, canvas_glyph(canvas, "─", "-"), canvas->width);
	pen.x = 1;
	pen.end--;
	if (*name) {
		const int room = canvas->width - 6 - canvas_measure(canvas, facts);
		pen_text(&pen, STYLE_PLAIN, " ");
		pen_name(&pen, STYLE_BOLD, name, MAX(room, canvas->width / 3));
		pen_text(&pen, STYLE_PLAIN, " ");
	}
	if (*facts)
		pen_printf(&pen, STYLE_PLAIN, " %s ", facts);
}

static bool event_has_samples(const struct selection *selection)
{
	const struct profile_samples *samples = &selection->profile->samples;
	for (size_t i = 0; i < samples->len; i++)
		if (samples->event[i] == selection->filter.event)
			return true;
	return false;
}

void paint_empty(struct canvas *canvas, const struct selection *selection)
{
	const char *text = "No sample passes the filters. u lifts one.";
	if (!selection->profile->samples.len)
		text = "This recording has no samples. i shows what is known of it.";
	else if (!event_has_samples(selection))
		text = selection->profile->lists_branches
			       ? "This event has no branches. Tab switches to the next."
			       : "This event has no samples. Tab switches to the next.";
	else if (!selection->whole.samples && selection->without_weight)
		text = "No sample here has the field that weighs them. W chooses another.";
	else if (selection_has_only_callers(selection))
		text = "That code has no self cost. 1 shows its total, and u lifts a filter.";
	const int margin = (canvas->width - canvas_measure(canvas, text)) / 2;
	struct pen pen = pen_at(canvas, MAX(margin, 0), canvas->height / 2);
	pen_text(&pen, STYLE_PLAIN, text);
}
