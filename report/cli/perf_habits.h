/* What users of perf type, in krep's terms. */
#pragma once

#include "report/cli/options.h"
#include "report/output/output.h"

/* The option that a first word such as "script" stands for, unless it names a file. Else OPT_COUNT.
 */
enum option_id perf_habits_command(const char *word);
/* Reads a value of -g. Sets *ret_has_direction if it says where graphs start, or that there are
 * none. */
MUST_USE struct error *perf_habits_parse_graph(const char *text, struct view_options *view,
					       bool *ret_has_direction);
/* Whether a word after -g is its value, so that `-g FILE` works too. */
bool perf_habits_is_graph(const char *word);
/* Reads a value of -F, for --script. */
MUST_USE struct error *perf_habits_parse_columns(const char *text, uint32_t *columns);
/* Reads sort keys, among which perf also has its columns of costs. */
MUST_USE struct error *perf_habits_parse_keys(const char *text, struct arena *arena,
					      struct view_options *view);
