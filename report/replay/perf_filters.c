#include "report/replay/perf_filters.h"

#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"

#include <fnmatch.h>

enum {
	MAX_PATTERN = 255
};

/* Whether a list such as "{sched:*,irq:softirq_entry/period=1/}:S" has the tracepoint. */
static bool lists(const char *events, const char *tracepoint, struct budget *budget)
{
	budget_charge(budget, COST_STEP, strlen(events) * (1 + strlen(tracepoint)));
	for (const char *at = events; *at && budget_has_room(budget); at += strcspn(at, ",")) {
		at += strspn(at, ",{ ");
		const size_t system = strcspn(at, ":,");
		if (at[system] != ':')
			continue;
		const size_t len = system + 1 + strcspn(at + system + 1, ":,/} ");
		AUTO_FREE char *pattern = xstrndup(at, MIN(len, (size_t)MAX_PATTERN));
		if (fnmatch(pattern, tracepoint, 0) == 0)
			return true;
	}
	return false;
}

static const char *argument_at(const struct perf_header *header, size_t index)
{
	return perf_header_text(header,
				index < header->arguments.len ? header->arguments.data[index] : 0);
}

/* These two give the option's value, and leave *index at the argument that holds it; or NULL. */
static const char *long_value(const struct perf_header *header, size_t *index, const char *option)
{
	const char *argument = argument_at(header, *index);
	if (!text_starts_with(argument, option))
		return NULL;
	const char *rest = argument + strlen(option);
	return *rest == '=' ? rest + 1 : *rest ? NULL : argument_at(header, ++*index);
}

static const char *option_value(const struct perf_header *header, size_t *index, char short_name,
				const char *long_name)
{
	const char *argument = argument_at(header, *index);
	if (*argument != '-')
		return NULL;
	/* Options without a value may come first, as in -age. */
	const char *letter = argument + 1 + strspn(argument + 1, "abBdgiNnPqRsTvW");
	if (*letter != short_name)
		return long_value(header, index, long_name);
	return letter[1] ? letter + 1 : argument_at(header, ++*index);
}

/* A filter holds for all events of the -e before it. */
void perf_filters_put(struct buffer *out, const struct perf_header *header, const char *tracepoint,
		      struct budget *budget)
{
	const char *events = NULL;
	bool may_be_value = false;
	budget_charge(budget, COST_STEP, 8 * header->arguments.len);
	for (size_t i = 0; i < header->arguments.len && budget_has_room(budget); i++) {
		const char *argument = argument_at(header, i);
		/* The rest is the recorded command. */
		if (strcmp(argument, "--") == 0 || (events && *argument != '-' && !may_be_value))
			return;
		const char *listed = option_value(header, &i, 'e', "--event");
		const char *filter = listed ? NULL
					    : long_value(header, &i, "--filter")
						      ?: long_value(header, &i, "--tp-filter");
		may_be_value = *argument == '-' && !listed && !filter;
		events = listed ?: events;
		if (filter && events && lists(events, tracepoint, budget))
			buffer_printf(out, "%s%s", out->len ? " && " : "", filter);
	}
}

size_t perf_filters_count_cpus(const struct perf_header *header)
{
	bool has_options = false, may_be_value = false;
	for (size_t i = 0; i < header->arguments.len; i++) {
		const char *argument = argument_at(header, i);
		if (strcmp(argument, "--") == 0 ||
		    (has_options && *argument != '-' && !may_be_value))
			break;
		const char *list = option_value(header, &i, 'C', "--cpu");
		AUTO_VEC u32_vec cpus = { 0 };
		if (list)
			return strlen(list) < MAX_PATTERN && parse_ranges(list, UINT16_MAX, &cpus)
				       ? cpus.len
				       : 0;
		may_be_value = *argument == '-';
		has_options |= may_be_value;
	}
	return 0;
}
