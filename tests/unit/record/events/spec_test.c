#include "libcommon/base/alloc.h"
#include "record/events/pmu.h"
#include "tests/unit/files.h"
#include "tests/unit/unit.h"

#include <linux/hw_breakpoint.h>
#include <stdio.h>

static char root[] = "/tmp/krec-spec-XXXXXX";
static char pmus[64], tracefs[64], kallsyms[64];
static const struct event_dirs dirs = { pmus, tracefs, kallsyms };
static event_spec_vec specs;

static void put(const char *name, const char *text)
{
	AUTO_FREE char *path = xasprintf("%s/%s", root, name);
	files_put_line(path, text);
}

static void remove_machine(void)
{
	event_specs_deinit(&specs);
	files_remove_tree(root);
}

/* choice_test.c has the processors with several PMUs. */
static void make_machine(void)
{
	ck_assert_ptr_nonnull(mkdtemp(root));
	snprintf(pmus, sizeof(pmus), "%s/pmus", root);
	snprintf(tracefs, sizeof(tracefs), "%s/tracefs", root);
	snprintf(kallsyms, sizeof(kallsyms), "%s/kallsyms", root);
	put("pmus/cpu_core/type", "4");
	put("pmus/cpu_core/cpus", "0-3");
	put("pmus/cpu_core/format/event", "config:0-7,32-35");
	put("pmus/cpu_core/format/umask", "config:8-15");
	put("pmus/cpu_core/format/edge", "config:18");
	put("pmus/cpu_core/format/ldlat", "config1:0-15");
	put("pmus/cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
	put("tracefs/events/sched/sched_switch/id", "316");
	put("kallsyms", "ffffffff82a06080 D tasklist_lock\nffffffff81000010 t twice\n"
			"ffffffff81000020 t twice\n0000000000000000 T hidden");
}

static const struct perf_event_attr *attr(size_t event)
{
	return &specs.data[event].variants.data[0].attr;
}

static const struct event_spec *parse(const char *text)
{
	event_specs_deinit(&specs);
	assert_ok(event_spec_parse(&dirs, text, &specs));
	return specs.data;
}

TEST(names_aliases_and_modifiers_mean_what_perf_users_expect)
{
	make_machine();
	const struct event_spec *spec =
		parse("cpu-cycles:kpp,cs,LLC-load-misses:u,r1a8,cpu-clock/freq=50/");
	ck_assert_uint_eq(specs.len, 5);
	ck_assert(attr(0)->type == PERF_TYPE_HARDWARE && attr(0)->config == 0);
	ck_assert(attr(0)->exclude_user && !attr(0)->exclude_kernel && attr(0)->precise_ip == 2);
	ck_assert_uint_eq(attr(1)->config, PERF_COUNT_SW_CONTEXT_SWITCHES);
	ck_assert(attr(2)->type == PERF_TYPE_HW_CACHE && attr(2)->config == 0x10002);
	ck_assert(attr(2)->exclude_kernel && !attr(2)->exclude_user);
	ck_assert(attr(3)->type == PERF_TYPE_RAW && attr(3)->config == 0x1a8);
	ck_assert(spec[4].unit == UNIT_CPU_NS && spec[4].frequency_hz == 50);
	parse("sched:sched_switch:k,cycles:G,cycles:H,cycles:GH");
	ck_assert_uint_eq(attr(0)->config, 316);
	ck_assert(attr(1)->exclude_host && !attr(1)->exclude_guest);
	ck_assert(!attr(2)->exclude_host && attr(2)->exclude_guest);
	ck_assert(!attr(3)->exclude_host && !attr(3)->exclude_guest);
	remove_machine();
}

TEST(terms_go_to_the_bits_that_sysfs_gives)
{
	make_machine();
	const struct event_spec *spec =
		parse("cpu_core/event=0x1c2,umask=3,edge,period=7,name=mine/u,mem-loads:p");
	ck_assert_uint_eq(attr(0)->config, 0x1000403c2);
	ck_assert(attr(0)->type == 4 && spec[0].period == 7 && attr(0)->exclude_kernel);
	ck_assert_str_eq(spec[0].name, "mine");
	ck_assert(pmu_serves(spec[0].variants.data, 3) && !pmu_serves(spec[0].variants.data, 4));
	ck_assert(attr(1)->config == 0x1cd && attr(1)->config1 == 3 && attr(1)->precise_ip == 1);
	remove_machine();
}

TEST(a_breakpoint_takes_a_symbol_a_length_and_an_access)
{
	make_machine();
	parse("mem:tasklist_lock+8/8:w:k,mem:0x1002,mem:0x1000:x");
	ck_assert(attr(0)->bp_addr == 0xffffffff82a06088 && attr(0)->bp_len == 8);
	ck_assert(attr(0)->bp_type == HW_BREAKPOINT_W && attr(0)->exclude_user);
	ck_assert(attr(1)->bp_type == HW_BREAKPOINT_RW && attr(1)->bp_len == 2);
	ck_assert_uint_eq(attr(2)->bp_type, HW_BREAKPOINT_X);
	remove_machine();
}

TEST(a_wrong_event_is_refused_with_the_remedy)
{
	static const char *const cases[][2] = {
		{ "cylces", "did you mean cycles?" },
		{ "sched:sched_swich", "did you mean sched:sched_switch?" },
		{ "cycles:z", "unknown modifier" },
		{ "cycles,", "no such event" },
		{ "{cycles,instructions}", "no event groups" },
		{ "cpu_core/umask=0x100/", "does not fit its 8 bits" },
		{ "cpu_core/evnt=1/", "edge, event, ldlat, umask" },
		{ "cpu_core/event=1", "closing slash" },
		{ "mem:twice", "more than one symbol" },
		{ "mem:hidden", "kptr_restrict" },
		{ "mem:0x1000/3", "1, 2, 4 or 8" },
		{ "mem:0x1000:rx", "r, w, rw or x" },
	};
	make_machine();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_error(event_spec_parse(&dirs, cases[i][0], &specs), cases[i][1]);
	remove_machine();
}
