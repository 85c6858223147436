#include "libcommon/base/alloc.h"
#include "record/events/pmu.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <sys/stat.h>

static char root[] = "/tmp/krec-spec-XXXXXX";
static char pmus[64], tracefs[64], kallsyms[64];
static const struct event_sources sources = { pmus, tracefs, kallsyms };
static event_spec_vec specs;

static void put(const char *name, const char *text)
{
	AUTO_FREE char *path = xasprintf("%s/%s", root, name);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	FILE *file = fopen(path, "w");
	ck_assert_ptr_nonnull(file);
	fprintf(file, "%s\n", text);
	fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int flag, struct FTW *walk)
{
	return remove(path);
}

static void remove_machine(void)
{
	event_specs_deinit(&specs);
	nftw(root, remove_entry, 8, FTW_DEPTH);
}

/* A CPU with two kinds of core, as sysfs shows one. */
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
	put("pmus/cpu_atom/type", "10");
	put("pmus/cpu_atom/cpus", "4-5");
	put("tracefs/events/sched/sched_switch/id", "316");
	put("kallsyms", "ffffffff82a06080 D tasklist_lock\nffffffff81000010 t twice\n"
			"ffffffff81000020 t twice\n0000000000000000 T hidden");
}

static const struct event_spec *parse(const char *text)
{
	event_specs_deinit(&specs);
	assert_ok(event_spec_parse(&sources, text, &specs));
	return specs.data;
}

TEST(names_aliases_and_modifiers_mean_what_perf_users_expect)
{
	make_machine();
	const struct event_spec *spec =
		parse("cpu-cycles:kpp,cs,LLC-load-misses:u,r1a8,cpu-clock/freq=50/");
	ck_assert_uint_eq(specs.len, 5);
	ck_assert(spec[0].attr.type == PERF_TYPE_HARDWARE && spec[0].attr.config == 0);
	ck_assert(spec[0].attr.exclude_user && !spec[0].attr.exclude_kernel &&
		  spec[0].attr.precise_ip == 2);
	ck_assert_uint_eq(spec[1].attr.config, PERF_COUNT_SW_CONTEXT_SWITCHES);
	ck_assert(spec[2].attr.type == PERF_TYPE_HW_CACHE && spec[2].attr.config == 0x10002);
	ck_assert(spec[2].attr.exclude_kernel && !spec[2].attr.exclude_user);
	ck_assert(spec[3].attr.type == PERF_TYPE_RAW && spec[3].attr.config == 0x1a8);
	ck_assert(spec[4].unit == UNIT_CPU_NS && spec[4].frequency_hz == 50);
	ck_assert_uint_eq(parse("sched:sched_switch:k")->attr.config, 316);
	remove_machine();
}

TEST(terms_go_to_the_bits_that_sysfs_gives)
{
	make_machine();
	const struct event_spec *spec =
		parse("cpu_core/event=0x1c2,umask=3,edge,period=7,name=mine/u,mem-loads:p");
	ck_assert_uint_eq(spec[0].attr.config, 0x1000403c2);
	ck_assert(spec[0].attr.type == 4 && spec[0].period == 7 && spec[0].attr.exclude_kernel);
	ck_assert_str_eq(spec[0].name, "mine");
	ck_assert_uint_eq(spec[0].cpus.len, 4);
	ck_assert(spec[1].attr.config == 0x1cd && spec[1].attr.config1 == 3 &&
		  spec[1].attr.precise_ip == 1);
	remove_machine();
}

TEST(a_breakpoint_takes_a_symbol_a_length_and_an_access)
{
	make_machine();
	const struct event_spec *spec = parse("mem:tasklist_lock+8/8:w:k,mem:0x1002,mem:0x1000:x");
	ck_assert(spec[0].attr.bp_addr == 0xffffffff82a06088 && spec[0].attr.bp_len == 8);
	ck_assert(spec[0].attr.bp_type == HW_BREAKPOINT_W && spec[0].attr.exclude_user);
	ck_assert(spec[1].attr.bp_type == HW_BREAKPOINT_RW && spec[1].attr.bp_len == 2);
	ck_assert_uint_eq(spec[2].attr.bp_type, HW_BREAKPOINT_X);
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
		assert_error(event_spec_parse(&sources, cases[i][0], &specs), cases[i][1]);
	remove_machine();
}

TEST(each_kind_of_core_gets_its_own_pmu)
{
	make_machine();
	struct core_pmus cores;
	core_pmus_init(&cores, pmus);
	struct perf_event_attr big = parse("instructions")->attr, little = big;
	struct perf_event_attr raw = parse("r3c")->attr, clock = parse("cpu-clock")->attr;
	ck_assert(core_pmus_adapt(&cores, 3, &big) && big.config == 0x400000001);
	ck_assert(core_pmus_adapt(&cores, 4, &little) && little.config == 0xa00000001);
	ck_assert(core_pmus_adapt(&cores, 5, &raw) && raw.type == 10);
	ck_assert(!core_pmus_adapt(&cores, 5, &clock));
	core_pmus_deinit(&cores);
	remove_machine();
}
