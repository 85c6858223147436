#include "report/output/output.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"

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
	if (by_period && output_event(selection).unit != UNIT_COUNT)
		return output_duration(weight);
	struct weight_text result;
	snprintf(result.text, sizeof(result.text), "%s %s%s", text_count(weight).text,
		 by_period ? "event" : "sample", text_plural(weight));
	return result;
}
