#include "report/cli/perf_habits.h"

#include "libcommon/base/text.h"

#include <ctype.h>
#include <unistd.h>

enum option_id perf_habits_command(const char *word)
{
	static const struct {
		const char *word;
		enum option_id option;
	} commands[] = { { "report", OPT_IGNORED },
			 { "script", OPT_SCRIPT },
			 { "annotate", OPT_ANNOTATE },
			 { "diff", OPT_DIFF },
			 { "top", OPT_TOP } };
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (strcmp(word, commands[i].word) == 0 && access(word, F_OK) != 0)
			return commands[i].option;
	return OPT_COUNT;
}

enum {
	FIRST_SHAPE = GRAPH_CALLER + 1,
	FIRST_FIGURE = FIRST_SHAPE + SHAPE_FOLDED + 1,
	WHAT_KREP_DOES_ANYWAY = FIRST_FIGURE + FIGURE_COUNT + 1,
};

static const char *const graph_words[] = {
	"none",	  "callee",  "caller", "graph", "fractal",  "flat",
	"folded", "percent", "period", "count", "function", NULL,
};

struct error *perf_habits_parse_graph(const char *text, struct view_options *view,
				      bool *ret_has_direction)
{
	AUTO_FREE char *copy = text ? xstrdup(text) : NULL;
	for (char *rest = copy; rest;) {
		const char *word = strsep(&rest, ",");
		uint32_t choice = WHAT_KREP_DOES_ANYWAY;
		struct error *error = isdigit((unsigned char)*word) || *word == '.'
					      ? options_parse_percent(word, &view->graph_limit)
					      : options_choose(word, graph_words, &choice);
		if (error)
			return error;
		*ret_has_direction |= choice < FIRST_SHAPE;
		if (choice < FIRST_SHAPE)
			view->graph = choice;
		else if (choice < FIRST_FIGURE)
			view->shape = choice - FIRST_SHAPE;
		else if (choice < WHAT_KREP_DOES_ANYWAY)
			view->figure = choice - FIRST_FIGURE;
	}
	return NULL;
}

bool perf_habits_is_graph(const char *word)
{
	static const char *const starts[] = { "none",  "caller",  "callee", "callers", "callees",
					      "graph", "fractal", "flat",   "folded" };
	AUTO_FREE char *first = xstrndup(word, strcspn(word, ","));
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (strcmp(first, starts[i]) == 0)
			return true;
	return *first && !first[strspn(first, "0123456789.%")];
}

struct error *perf_habits_parse_columns(const char *text, uint32_t *columns)
{
	/* In the order of their bits. */
	static const char *const names[] = { "comm",   "pid",	"tid",	   "cpu", "time",
					     "period", "event", "trace",   "ip",  "sym",
					     "symoff", "dso",	"srcline", NULL };
	/* perf can have a list for each type of event. */
	text = text_starts_with_any(text, "hw: sw: trace:") ? strchr(text, ':') + 1 : text;
	*columns = *text != '+' && *text != '-' ? 0 : *columns ?: SCRIPT_USUAL;
	AUTO_FREE char *copy = xstrdup(text);
	for (char *rest = copy; rest;) {
		const char *word = strsep(&rest, ",");
		word += strspn(word, " ");
		const char *name = word + (*word == '+' || *word == '-');
		/* What perf has columns for, and krep shows as it does a tracepoint's fields. */
		const bool is_field = text_starts_with_any(name, "addr data_src weight brstack");
		uint32_t bit;
		struct error *error = options_choose(is_field ? "trace" : name, names, &bit);
		if (error)
			return error;
		*columns = *word == '-' ? *columns & ~(1U << bit) : *columns | 1U << bit;
	}
	return *columns ? NULL : error_format("it leaves nothing to show");
}

struct error *perf_habits_parse_keys(const char *text, struct arena *arena,
				     struct view_options *view)
{
	AUTO_FREE char *copy = xstrdup(text);
	AUTO_BUFFER struct buffer keys = { 0 };
	size_t count = 0;
	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, ",");
		name += strspn(name, " ");
		if (strcmp(name, "overhead_children") == 0)
			view->order = COST_TOTAL;
		else if (strcmp(name, "sample") == 0)
			view->show_samples = true;
		else if (strcmp(name, "period") == 0)
			view->show_period = true;
		else if (strcmp(name, "overhead") != 0)
			buffer_printf(&keys, "%s%s", count++ ? "," : "", name);
	}
	return sort_keys_parse(count ? buffer_text(&keys) : SORT_KEYS_DEFAULT, arena, &view->keys);
}
