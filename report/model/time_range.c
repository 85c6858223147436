#include "report/model/time_range.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/facts.h"
#include "libcommon/base/parse.h"

#include <ctype.h>
#include <inttypes.h>
#include <time.h>

#define S_PER_DAY INT64_C(86400)

struct moment {
	enum {
		MOMENT_OPEN,
		MOMENT_SECONDS,
		MOMENT_CLOCK
	} kind;
	uint64_t ns;	 /* from the start; for a clock, its fraction of a second */
	int64_t clock_s; /* from midnight, or with a date from 1970, as if it were UTC */
	bool has_date;
	bool has_zone;
	int64_t zone_s;
};

static bool parse_zone(const char *text, int64_t *ret_s)
{
	struct tm parts = { 0 };
	const char *end = strcmp(text, "UTC") == 0 ? "" : strptime(text, "%z", &parts);
	*ret_s = parts.tm_gmtoff;
	return end && !*end;
}

static bool parse_clock(const char *text, struct moment *ret)
{
	static const char *const forms[] = { "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y/%m/%d %H:%M",
					     "%H:%M" };
	struct tm parts;
	const char *rest = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(forms) && !rest; i++) {
		parts = (struct tm){ .tm_year = 70, .tm_mday = 1 };
		rest = strptime(text, forms[i], &parts);
		ret->has_date = i + 1 < ARRAY_SIZE(forms);
	}
	if (rest && *rest == ':')
		rest = strptime(rest + 1, "%S", &parts);
	if (!rest || parts.tm_year < 70 || parts.tm_year > 300)
		return false;
	if (*rest == '.')
		for (uint64_t unit = NS_PER_S / 10; isdigit((unsigned char)*++rest); unit /= 10)
			ret->ns += unit * (uint64_t)(*rest - '0');
	rest += strspn(rest, " ");
	ret->kind = MOMENT_CLOCK;
	ret->clock_s = timegm(&parts);
	ret->has_zone = *rest;
	return !*rest || parse_zone(rest, &ret->zone_s);
}

static bool parse_moment(char *text, struct moment *ret)
{
	text += strspn(text, " ");
	for (size_t len = strlen(text); len && text[len - 1] == ' ';)
		text[--len] = '\0';
	*ret = (struct moment){ .kind = *text ? MOMENT_SECONDS : MOMENT_OPEN };
	return !*text ||
	       (strchr(text, ':') ? parse_clock(text, ret) : parse_duration(text, &ret->ns));
}

/* Many logs put a comma before the milliseconds. With both ends so written, there is no doubt. */
static void mend_fractions(char *text)
{
	char *commas[4] = { strchr(text, ',') };
	for (size_t i = 1; i < ARRAY_SIZE(commas) && commas[i - 1]; i++)
		commas[i] = strchr(commas[i - 1] + 1, ',');
	if (commas[2] && !commas[3] && strchr(text, ':'))
		*commas[0] = *commas[2] = '.';
}

static struct error *parse(const char *text, struct moment *from, struct moment *to)
{
	AUTO_FREE char *copy = xstrdup(text);
	mend_fractions(copy);
	char *second = strchr(copy, ',');
	if (second)
		*second++ = '\0';
	if (!second || !parse_moment(copy, from) || !parse_moment(second, to))
		return error_format(
			"'%s' is not FROM,TO in seconds, such as 1.5,4 or 500ms, or ,2; nor as "
			"times of day, such as 17:52:58,17:53:01.5",
			text);
	if (from->kind && to->kind && from->kind != to->kind)
		return error_format(
			"'%s' mixes a time of day with seconds; give both ends alike, with a "
			"point before any fraction",
			text);
	if (to->kind == MOMENT_SECONDS && to->ns <= from->ns)
		return error_format("the range '%s' does not end after it starts", text);
	return NULL;
}

struct error *time_range_check(const char *text)
{
	struct moment from = { 0 }, to = { 0 };
	return parse(text, &from, &to);
}

static int64_t local_zone_s(uint64_t unix_ns)
{
	struct tm parts = { 0 };
	localtime_r(&(time_t){ (time_t)(unix_ns / NS_PER_S) }, &parts);
	return parts.tm_gmtoff;
}

/* UTC where the recording does not say. */
static int64_t recorded_zone_s(const struct profile *profile, uint32_t input)
{
	int64_t zone_s;
	return parse_zone(profile_fact(profile, input, FACT_UTC_OFFSET) ?: "", &zone_s) ? zone_s
											: 0;
}

bool time_range_put_clock(struct buffer *out, const struct profile *profile, uint32_t input,
			  uint64_t offset_ns, int decimals)
{
	const uint64_t start_ns = profile->inputs.data[input].start_unix_ns;
	if (!start_ns)
		return false;
	const uint64_t ns =
		start_ns + offset_ns + (uint64_t)recorded_zone_s(profile, input) * NS_PER_S;
	const uint64_t s = ns / NS_PER_S % S_PER_DAY;
	buffer_printf(out, "%02" PRIu64 ":%02" PRIu64 ":%02" PRIu64 ".%09" PRIu64, s / 3600,
		      s / 60 % 60, s % 60, ns % NS_PER_S);
	out->len -= (size_t)(decimals ? 9 - decimals : 10);
	return true;
}

/* Without a date, on the day that puts it nearest to `near_ns`. */
static uint64_t unix_ns_of(const struct moment *moment, int64_t zone_s, uint64_t near_ns)
{
	int64_t s = moment->clock_s - (moment->has_zone ? moment->zone_s : zone_s);
	if (!moment->has_date)
		s += ((int64_t)(near_ns / NS_PER_S) - s + S_PER_DAY / 2) / S_PER_DAY * S_PER_DAY;
	return (uint64_t)MAX(s, 0) * NS_PER_S + moment->ns;
}

/* The earliest input with a real time, and the latest end; NO_ID if one has none. */
static uint32_t find_span(const struct profile *profile, uint64_t *ret_length_ns)
{
	const struct profile_input *inputs = profile->inputs.data;
	uint32_t first = 0;
	uint64_t end_ns = 0;
	for (uint32_t i = 0; i < profile->inputs.len; i++) {
		if (!inputs[i].start_unix_ns)
			return NO_ID;
		first = inputs[i].start_unix_ns < inputs[first].start_unix_ns ? i : first;
		end_ns = MAX(end_ns,
			     inputs[i].start_unix_ns + (inputs[i].end_ns - inputs[i].start_ns));
	}
	*ret_length_ns = end_ns - inputs[first].start_unix_ns;
	return first;
}

static struct error *explain_miss(const char *text, const struct profile *profile, uint32_t first,
				  uint64_t length_ns)
{
	AUTO_BUFFER struct buffer span = { 0 };
	time_range_put_clock(&span, profile, first, 0, 3);
	buffer_put_text(&span, " to ");
	time_range_put_clock(&span, profile, first, length_ns, 3);
	return error_format("'%s' is no range within the recording, which runs from %s %s", text,
			    buffer_text(&span),
			    profile_fact(profile, first, FACT_UTC_OFFSET) ?: "UTC");
}

static struct error *apply_clock(const char *text, struct moment from, struct moment to,
				 const struct profile *profile, struct filter *filter)
{
	uint64_t length_ns = 0;
	const uint32_t first = find_span(profile, &length_ns);
	if (first == NO_ID)
		return error_format(
			"the recording has no real time; give seconds from its start, such as "
			"1.5,4, or have perf record it with -k mono");
	const uint64_t start_ns = profile->inputs.data[first].start_unix_ns;
	const uint64_t middle_ns = start_ns + length_ns / 2;
	/* A zone that stands once is meant for both ends. */
	const int64_t zones[] = { from.has_zone ? from.zone_s
				  : to.has_zone ? to.zone_s
						: recorded_zone_s(profile, first),
				  local_zone_s(start_ns), 0 };
	/* With an open end, any zone would seem to fit. */
	const bool is_settled = from.has_zone || to.has_zone || !from.kind || !to.kind;
	for (size_t i = 0; i < (is_settled ? 1 : ARRAY_SIZE(zones)); i++) {
		const uint64_t from_ns =
			from.kind ? unix_ns_of(&from, zones[i], middle_ns) : start_ns;
		const uint64_t to_ns = to.kind ? unix_ns_of(&to, zones[i], middle_ns) : UINT64_MAX;
		if (to_ns <= from_ns || to_ns <= start_ns || from_ns >= start_ns + length_ns)
			continue;
		filter->from_ns = from_ns - MIN(from_ns, start_ns);
		filter->to_ns = to_ns < start_ns + length_ns ? to_ns - start_ns : 0;
		filter->origin_unix_ns = profile->inputs.len > 1 ? start_ns : 0;
		return NULL;
	}
	return explain_miss(text, profile, first, length_ns);
}

struct error *time_range_apply(const char *text, const struct profile *profile,
			       struct filter *filter)
{
	struct moment from = { 0 }, to = { 0 };
	struct error *error = parse(text, &from, &to);
	if (error || from.kind == MOMENT_CLOCK || to.kind == MOMENT_CLOCK)
		return error ?: apply_clock(text, from, to, profile, filter);
	filter->from_ns = from.ns;
	filter->to_ns = to.ns;
	filter->origin_unix_ns = 0;
	return NULL;
}
