#include "libcommon/base/clock.h"
#include "record/settings.h"
#include "tests/unit/unit.h"

#include <linux/perf_event.h>
#include <unistd.h>

#define AUTO_SETTINGS CLEANUP(settings_deinit)

/* The words last until the next call. */
static struct error *parse(struct settings *settings, const char *line)
{
	static char text[200], *argv[20];
	snprintf(text, sizeof(text), "krec %s", line);
	int argc = 0;
	for (char *rest = text; (argv[argc] = strsep(&rest, " "));)
		argc++;
	return settings_parse(settings, argc, argv);
}

TEST(options_end_at_the_command)
{
	AUTO_SETTINGS struct settings settings;
	assert_ok(parse(&settings, "-ag ls -q -o x"));
	ck_assert(settings.target.all_cpus && !settings.quiet);
	ck_assert_int_eq(settings.sampling.call_graph, CALL_GRAPH_LIVE);
	ck_assert_str_eq(settings.output, "profile.krec");
	ck_assert_str_eq(settings.command[1], "-q");
}

TEST(g_and_off_cpu_leave_a_chosen_call_graph_mode_alone)
{
	AUTO_SETTINGS struct settings settings;
	assert_ok(parse(&settings, "--call-graph dwarf,1001 -g --off-cpu true"));
	ck_assert_int_eq(settings.sampling.call_graph, CALL_GRAPH_DWARF);
	ck_assert_uint_eq(settings.sampling.stack_size, 1008);
}

TEST(lists_add_up_and_amounts_take_units)
{
	AUTO_SETTINGS struct settings settings;
	assert_ok(parse(&settings, "-p 9,3 -p 3 -m 3 --duration 1.5m --max-size 2M --embed code,1K "
				   "--call-graph live,64K"));
	ck_assert(settings.target.pids.len == 2 && settings.target.pids.data[0] == 3);
	ck_assert_uint_eq(settings.sampling.ring_size, 4 * getpagesize());
	ck_assert_uint_eq(settings.sampling.stack_size, 65528);
	ck_assert_uint_eq(settings.duration_ns, 90 * NS_PER_S);
	ck_assert(settings.capture.max_size == 2 << 20 && settings.capture.code_budget == 1024);
}

TEST(mistakes_are_refused_with_what_was_expected)
{
	static const char *const mistakes[][2] = {
		{ "-g", "nothing to record" },
		{ "-a -p 1", "choose one" },
		{ "-a --tree true", "choose one" },
		{ "-C 0 --tree", "give a COMMAND, or -p" },
		{ "-a -F 9 -c 9", "choose one" },
		{ "-a --filter a", "the -e before it" },
		{ "-a -j any_cal", "did you mean any_call?" },
		{ "-a -b --call-graph lbr", "use -g" },
		{ "-a -F 0", "above 0" },
		{ "-a -c -1", "above 0" },
		{ "-p 0", "process IDs" },
		{ "-p nginx", "process IDs" },
		{ "-C 3-1", "list of CPUs" },
		{ "-a -m 2G", "at most 1G" },
		{ "-a --duration 0", "a time" },
		{ "-a --call-graph bts", "live, dwarf, fp or lbr" },
		{ "-a --call-graph fp,8", "only live and dwarf" },
		{ "-a --call-graph dwarf,1M", "65528" },
		{ "-a --embed symbols,1M", "symbols or none" },
		{ "-a --kcore=all", "sampled, full or none" },
		{ "-a --last 5 --max-size 1M", "shorten --last" },
		{ "-a --last 5 -o -", "file name" },
		{ "-a --last 5 -o /dev/stdout", "file name" },
		{ "-a --duraton 5", "--duration" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++) {
		AUTO_SETTINGS struct settings settings;
		assert_error(parse(&settings, mistakes[i][0]), mistakes[i][1]);
	}
}

TEST(a_filter_belongs_to_the_list_before_it_and_a_mode_alone_means_any_branch)
{
	AUTO_SETTINGS struct settings settings;
	assert_ok(parse(&settings, "-e a -e b --filter x -e c -j u true"));
	ck_assert(settings.sampling.filters.len == 1 &&
		  settings.sampling.filters.data[0].list == 1);
	ck_assert_uint_eq(settings.sampling.branch_filter,
			  PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER);
}

TEST(abbreviations_that_once_were_unique_keep_their_meaning)
{
	AUTO_SETTINGS struct settings settings;
	assert_ok(parse(&settings, "--d 2 --f 5 true"));
	ck_assert(settings.duration_ns == 2 * NS_PER_S && settings.sampling.frequency_hz == 5);
}
