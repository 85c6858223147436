#include "report/model/time_range.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/facts.h"
#include "libcommon/base/parse.h"

#include <ctype.h>
#include <inttypes.h>
#include <time.h>

#define S_PER_DAY INT64_C(86400)
#define UNIX_TIME_NS (UINT64_C(1000000000) * NS_PER_S) /* 2001; no machine has been up so long */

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
	const bool is_utc = strcmp(text, "UTC") == 0 || strcmp(text, "GMT") == 0;
	const char *end = is_utc ? "" : strptime(text, "%z", &parts);
	*ret_s = parts.tm_gmtoff;
	return end && !*end;
}

/* `year` is for a date without one, as struct tm counts. */
static bool parse_clock(const char *text, int year, struct moment *ret)
{
	static const char *const forms[] = { "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y/%m/%d %H:%M",
					     "%b %d %H:%M", "%H:%M" };
	struct tm parts;
	const char *rest = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(forms) && !rest; i++) {
		ret->has_date = i + 1 < ARRAY_SIZE(forms);
		parts = (struct tm){ .tm_year = ret->has_date ? year : 70, .tm_mday = 1 };
		rest = strptime(text, forms[i], &parts);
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
	ret->has_zone = parse_zone(rest, &ret->zone_s);
	/* A name such as CST fits several zones, so it says no more than none does. */
	const size_t letters = strspn(rest, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
	return ret->has_zone || !*rest || (letters >= 3 && !rest[letters]);
}

static bool parse_moment(char *text, int year, struct moment *ret)
{
	text += strspn(text, " ");
	for (size_t len = strlen(text); len && text[len - 1] == ' ';)
		text[--len] = '\0';
	*ret = (struct moment){ .kind = *text ? MOMENT_SECONDS : MOMENT_OPEN };
	return !*text ||
	       (strchr(text, ':') ? parse_clock(text, year, ret) : parse_duration(text, &ret->ns));
}

/* Many logs put a comma before the milliseconds. With another comma between the ends, that is
 * clear. */
static void mend_fractions(char *text)
{
	for (char *comma = text; (comma = strchr(comma, ',')); comma++) {
		const size_t digits = strspn(comma + 1, "0123456789");
		const char next = comma[1 + digits];
		if (comma - text >= 3 && comma[-3] == ':' && digits &&
		    (!next || !strchr(":/-.", next)) && strchr(text, ',') != strrchr(text, ','))
			*comma = '.';
	}
}

static struct error *parse(const char *text, int year, struct moment *from, struct moment *to)
{
	AUTO_FREE char *copy = xstrdup(text);
	mend_fractions(copy);
	char *second = strchr(copy, ',');
	if (second)
		*second++ = '\0';
	if (!second || !parse_moment(copy, year, from) || !parse_moment(second, year, to))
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
	return parse(text, 100, &from, &to);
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

static void put_span(struct buffer *out, const struct profile *profile, uint32_t input,
		     uint64_t from_ns, uint64_t to_ns)
{
	time_range_put_clock(out, profile, input, from_ns, 3);
	buffer_put_text(out, " to ");
	time_range_put_clock(out, profile, input, to_ns, 3);
	buffer_printf(out, " %s", profile_fact(profile, input, FACT_UTC_OFFSET) ?: "UTC");
}

static struct error *explain_miss(const char *text, const struct profile *profile, uint32_t first,
				  uint64_t length_ns)
{
	AUTO_BUFFER struct buffer span = { 0 };
	put_span(&span, profile, first, 0, length_ns);
	return error_format("'%s' is no range within the recording, which runs from %s", text,
			    buffer_text(&span));
}

struct span_ns {
	uint64_t from;
	uint64_t to;
};

/* In real time. An end that is over half a day from the recording is on the other end's day. */
static struct span_ns range_of(const struct moment *from, const struct moment *to, int64_t zone_s,
			       uint64_t start_ns, uint64_t length_ns)
{
	const uint64_t middle_ns = start_ns + length_ns / 2, day_ns = S_PER_DAY * NS_PER_S;
	struct span_ns range = { from->kind ? unix_ns_of(from, zone_s, middle_ns) : start_ns,
				 to->kind ? unix_ns_of(to, zone_s, middle_ns) : UINT64_MAX };
	if (!from->kind || !to->kind || from->has_date || to->has_date ||
	    from->clock_s >= to->clock_s || range.from < range.to)
		return range;
	if (range.from <= start_ns + length_ns)
		range.to += day_ns;
	else
		range.from -= MIN(day_ns, range.from);
	return range;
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
	/* A zone that stands once is meant for both ends. */
	const int64_t zones[] = { from.has_zone ? from.zone_s
				  : to.has_zone ? to.zone_s
						: recorded_zone_s(profile, first),
				  local_zone_s(start_ns), 0 };
	const size_t count = from.has_zone || to.has_zone ? 1 : ARRAY_SIZE(zones);
	/* With an open end any zone would seem to fit, so first the other must lie inside. */
	const bool is_open = !from.kind || !to.kind;
	for (size_t i = 0; i < count + is_open; i++) {
		const struct span_ns range =
			range_of(&from, &to, zones[i % count], start_ns, length_ns);
		const bool is_inside =
			from.kind ? range.from >= start_ns : range.to <= start_ns + length_ns;
		if (range.to <= range.from || range.to <= start_ns ||
		    range.from >= start_ns + length_ns || (is_open && i < count && !is_inside))
			continue;
		filter->from_ns = range.from - MIN(range.from, start_ns);
		filter->to_ns = range.to < start_ns + length_ns ? range.to - start_ns : 0;
		filter->origin_unix_ns = profile->inputs.len > 1 ? start_ns : 0;
		filter->is_by_clock = true;
		return NULL;
	}
	return explain_miss(text, profile, first, length_ns);
}

/* Seconds since 1970, as in a log, unless the recording's own clock counts so too. */
static void take_as_unix_time(struct moment *moment, const struct profile *profile)
{
	if (moment->kind == MOMENT_SECONDS && moment->ns >= UNIX_TIME_NS && profile->inputs.len &&
	    profile->inputs.data[0].start_ns < UNIX_TIME_NS)
		*moment = (struct moment){ MOMENT_CLOCK, moment->ns, .has_date = true,
					   .has_zone = true };
}

struct error *time_range_apply(const char *text, const struct profile *profile,
			       struct filter *filter)
{
	struct tm start = { 0 };
	const uint64_t start_ns = profile->inputs.len ? profile->inputs.data[0].start_unix_ns : 0;
	gmtime_r(&(time_t){ (time_t)(start_ns / NS_PER_S) }, &start);
	struct moment from = { 0 }, to = { 0 };
	struct error *error = parse(text, start.tm_year, &from, &to);
	take_as_unix_time(&from, profile);
	if (from.kind != MOMENT_SECONDS)
		take_as_unix_time(&to, profile);
	if (error || from.kind == MOMENT_CLOCK || to.kind == MOMENT_CLOCK)
		return error ?: apply_clock(text, from, to, profile, filter);
	filter->from_ns = from.ns;
	filter->to_ns = to.ns;
	filter->origin_unix_ns = 0;
	filter->is_by_clock = false;
	return NULL;
}

void time_range_put_times(struct buffer *out, const struct profile *profile,
			  const struct filter *filter)
{
	uint64_t length_ns = 0;
	const uint32_t first = find_span(profile, &length_ns);
	if (first == NO_ID)
		return;
	buffer_put_text(out, "; ");
	put_span(out, profile, first, filter->from_ns, filter->to_ns ?: length_ns);
}
