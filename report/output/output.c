#include "report/output/output.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/facts.h"
#include "libcommon/base/text.h"
#include "report/model/field.h"
#include "report/output/json.h"

#include <errno.h>
#include <wchar.h>

bool output_flush(struct output *output)
{
	const size_t len = output->text.len;
	if (len && !output->errnum && fwrite(output->text.data, 1, len, output->file) != len)
		output->errnum = errno;
	output->text.len = 0;
	return !output->errnum;
}

void output_style(struct output *output, const char *sgr)
{
	if (output->options.color)
		buffer_printf(&output->text, "\033[%sm", sgr);
}

void output_put_more_rows(struct output *output, size_t count)
{
	if (count)
		buffer_printf(&output->text, "# and %zu more row%s\n", count, text_plural(count));
}

size_t output_width(const char *text)
{
	size_t width = 0;
	while (*text) {
		uint32_t code_point = ' ';
		text += (uint8_t)*text < 0x80 ? 1 : text_decode_utf8(text, &code_point) ?: 1;
		/* Outside a UTF-8 locale, wcwidth() knows nothing but ASCII. */
		const int columns = code_point < 0x80 ? 1 : wcwidth((wchar_t)code_point);
		width += columns < 0 ? 1 : (size_t)columns;
	}
	return width;
}

void output_pad(struct output *output, const char *text, size_t width)
{
	const size_t used = output_width(text);
	if (used < width)
		memset(buffer_extend(&output->text, width - used), ' ', width - used);
}

struct error *output_check_fields(const struct view_options *options, const struct filter *filter,
				  const struct profile *profile, uint32_t event)
{
	static const char *const nothing_else[] = { NULL };
	struct error *error =
		sort_keys_check(&options->keys, profile, filter_fields_event(filter, event));
	if (error)
		return error_prefix(error, "--sort");
	if (options->measures.stats_field)
		error = field_check_quantity(profile, event, options->measures.stats_field,
					     nothing_else);
	return error ? error_prefix(error, "--stats") : filter_check_fields(filter, profile, event);
}

static double counted_percent(const struct profile *profile, uint32_t event)
{
	return event < profile->events.len ? 100.0 * profile->events.data[event].counted_ppm / PPM
					   : 0;
}

void output_put_scaling(struct buffer *out, const struct profile *profile, uint32_t event)
{
	if (counted_percent(profile, event) > 0 && !profile->lists_branches)
		buffer_printf(out, " (scaled up: multiplexed, and counted %.0f%% of the time)",
			      counted_percent(profile, event));
}

void output_put_json_scaling(struct buffer *out, const struct profile *profile, uint32_t event)
{
	if (counted_percent(profile, event) > 0)
		json_put_real(out, "scaled_from_percent", counted_percent(profile, event));
}

struct profile_event output_event(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	return selection->filter.event < profile->events.len
		       ? profile->events.data[selection->filter.event]
		       : (struct profile_event){ 0 };
}

const char *output_event_name(const struct selection *selection)
{
	const str_id name = output_event(selection).name;
	return name ? profile_text(selection->profile, name) : "none";
}

struct weight_text output_duration(uint64_t ns)
{
	struct weight_text result;
	if (ns >= NS_PER_S)
		snprintf(result.text, sizeof(result.text), "%.2f s", (double)ns / NS_PER_S);
	else
		snprintf(result.text, sizeof(result.text), "%.*f ms", ns && ns < NS_PER_MS ? 3 : 1,
			 (double)ns / NS_PER_MS);
	return result;
}

struct weight_text output_weight(const struct selection *selection, uint64_t weight)
{
	const bool by_period = selection->filter.weight == WEIGHT_PERIOD;
	if (selection_weighs_time(selection))
		return output_duration(weight);
	struct weight_text result;
	if (selection->filter.weight == WEIGHT_FIELD)
		snprintf(result.text, sizeof(result.text), "%s", text_count(weight).text);
	else
		snprintf(result.text, sizeof(result.text), "%s %s%s", text_count(weight).text,
			 by_period ? "event" : "sample", text_plural(weight));
	return result;
}
