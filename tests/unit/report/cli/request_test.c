#include "report/cli/request.h"
#include "tests/unit/unit.h"

#define AUTO_REQUEST CLEANUP(request_deinit) struct request

/* Splits the line at spaces. The words live until the next call. */
static struct error *parse(struct request *request, const char *line, bool interactive)
{
	static char words[256];
	char *argv[32] = { "krep" };
	int argc = 1;
	snprintf(words, sizeof(words), "%s", line);
	for (char *rest = *words ? words : NULL; rest;)
		argv[argc++] = strsep(&rest, " ");
	return request_parse(request, argc, argv, interactive);
}

static enum mode mode_of(const char *line, bool interactive)
{
	AUTO_REQUEST request;
	assert_ok(parse(&request, line, interactive));
	return request.mode;
}

static void assert_refused(const char *line, const char *words)
{
	AUTO_REQUEST request;
	assert_error(parse(&request, line, true), words);
}

TEST(a_terminal_gets_the_browser_unless_text_is_asked_for)
{
	ck_assert_int_eq(mode_of("", true), MODE_TUI);
	ck_assert_int_eq(mode_of("", false), MODE_REPORT);
	ck_assert_int_eq(mode_of("--diff a b", true), MODE_TUI);
	ck_assert_int_eq(mode_of("--diff a b --stdio", true), MODE_DIFF);
	ck_assert_int_eq(mode_of("--diff a b --export svg", true), MODE_EXPORT);
	ck_assert_int_eq(mode_of("--json", true), MODE_REPORT);
	ck_assert_int_eq(mode_of("-o out", true), MODE_REPORT);
	ck_assert_int_eq(mode_of("--header-only", true), MODE_INFO);
}

TEST(bad_usage_says_what_is_wrong)
{
	assert_refused("--script --info", "--script and --info do not go together");
	assert_refused("--script --max-rows 1", "--max-rows and --script");
	assert_refused("--processes --max-rows 1", "--max-rows and --processes");
	assert_refused("--waits --json --max-rows 1", "--max-rows and --json");
	assert_refused("--info --csv", "--info and --csv");
	assert_refused("--tui --json", "--tui and --json");
	assert_refused("--export png", "not one of folded, svg, html, pprof, firefox or perfetto");
	assert_refused("--export pprof --diff a", "cannot show a diff");
	assert_refused("--redact host", "needs --pack");
	assert_refused("--pack", "-o OUT");
	assert_refused("--time 3", "FROM,TO");
	assert_refused("--time 3,2", "does not end after");
	assert_refused("--percent-limit nan", "not a percentage");
	assert_refused("--pid me", "not a list of numbers");
	assert_refused("--comms a,,b", "empty");
	assert_refused("-g callee,tree", "not one of none");
	assert_refused("--diff - -", "only once");
	assert_refused("--chidlren", "did you mean --children?");
}

TEST(perfs_habits_work)
{
	AUTO_REQUEST request;
	assert_ok(parse(&request,
			"-i a --children --no-children -g graph,0.5,caller -s symbol -C 0-2 -f b",
			false));
	ck_assert_uint_eq(request.files.len, 2);
	ck_assert_int_eq(request.view.order, COST_SELF);
	ck_assert_int_eq(request.view.graph, GRAPH_CALLER);
	ck_assert_double_eq(request.view.graph_limit, 0.5);
	ck_assert_uint_eq(request.filter.cpus.len, 3);
}

TEST(a_file_after_g_is_not_its_value)
{
	AUTO_REQUEST request;
	assert_ok(parse(&request, "-s dso -g 1.krec", false));
	ck_assert_str_eq(request.files.data[0], "1.krec");
	ck_assert_int_eq(request.view.graph, GRAPH_CALLEE);
}

TEST(commas_inside_a_cpp_name_do_not_split_it)
{
	AUTO_REQUEST request;
	assert_ok(parse(&request, "-S map<a,b>::find,operator<,f", false));
	ck_assert_uint_eq(request.filter.symbols.len, 3);
	ck_assert_str_eq(request.filter.symbols.data[0], "map<a,b>::find");
}
