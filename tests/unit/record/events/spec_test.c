#include "libcommon/base/alloc.h"
#include "record/events/operands.h"
#include "record/events/pmu.h"
#include "record/events/probes.h"
#include "tests/unit/files.h"
#include "tests/unit/unit.h"

#include <linux/hw_breakpoint.h>
#include <stdio.h>

static char root[] = "/tmp/krec-spec-XXXXXX";
static char pmus[64], tracefs[64], kallsyms[64];
static struct probe_query last_query;

/* A USDT probe has two sites, the second with a semaphore and one argument less. */
static struct error *find_sites(int fd, const struct probe_query *query, probe_site_vec *out)
{
	static char name[64];
	snprintf(name, sizeof(name), "%s", query->name ?: "");
	last_query = (struct probe_query){ .name = name, .offset = query->offset };
	struct probe_site site = { .file_offset = 0x1000 };
	operands_at_entry(ARCH_X86_64, &site);
	if (query->provider) {
		operands_parse(ARCH_X86_64, "-4@%eax 8@$1", &site);
		vec_push(out, site);
		site = (struct probe_site){ 0x2000, 0x3000 };
		operands_parse(ARCH_X86_64, "-4@%ebx", &site);
	}
	vec_push(out, site);
	return fd < 0 ? error_format("no file") : NULL;
}

static const struct event_dirs dirs = { pmus, tracefs, kallsyms, find_sites };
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
	put("tracefs/events/sched/sched_switch/format", "name: sched_switch");
	put("tracefs/events/sched/sched_waking/id", "317");
	put("tracefs/events/sched/sched_waking/format", "name: sched_waking");
	put("tracefs/events/sched/enable", "0");
	put("pmus/kprobe/type", "6");
	put("pmus/kprobe/format/retprobe", "config:0");
	put("pmus/uprobe/type", "7");
	put("pmus/uprobe/format/ref_ctr_offset", "config:32-63");
	put("kallsyms",
	    "ffffffff82a06080 D tasklist_lock\nffffffff81000010 t twice\n"
	    "ffffffff81000020 t twice\n0000000000000000 T hidden\nffffffff81000030 T vfs_read");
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
		{ "{cycles,instructions", "ends with }" },
		{ "{cycles,{cs}}", "no group inside" },
		{ "cycles}", "out of place" },
		{ "cycles:S", "is for a group" },
		{ "{cycles,cs:S}", "only the first" },
		{ "shed:*", "no tracepoint matches" },
		{ "kprobe:vfs_raed", "did you mean vfs_read?" },
		{ "kprobe:tasklist_lock", "no function" },
		{ "kprobe:twice", "more than one function" },
		{ "kretprobe:vfs_read+4", "at the start" },
		{ "kprobe:vfs_read/arg=1/", "args=COUNT" },
		{ "uprobe:/bin/sh", "uprobe:PATH:FUNCTION" },
		{ "uprobe:/bin/sh:a::b", "mangled" },
		{ "uprobe:/dev/null:f", "not a regular file" },
		{ "uprobe:no-such-thing:f", "give its path" },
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

TEST(a_pattern_gives_each_tracepoint_with_its_format_terms_and_modifiers)
{
	make_machine();
	const struct event_spec *spec = parse("sched:*/period=5/k,*:sched_w?king");
	ck_assert_uint_eq(specs.len, 3);
	ck_assert_str_eq(spec[0].name, "sched:sched_switch/period=5/k");
	ck_assert(attr(1)->config == 317 && attr(1)->exclude_user && spec[1].period == 5);
	ck_assert_str_eq(spec[2].name, "sched:sched_waking");
	ck_assert_str_eq(spec[2].format, "name: sched_waking\n");
	remove_machine();
}

TEST(groups_and_lone_events_mix_and_a_groups_modifiers_reach_each_member)
{
	make_machine();
	const struct event_spec *spec = parse(
		"cs,{cycles,cpu_core/event=1,umask=2/,faults:k}:Su,{cs,sched:*},{cs:S,cs},cs");
	static const uint32_t leaders[] = { NO_ID, 1, 1, 1, 4, 4, 4, 7, 7, NO_ID };
	ck_assert_uint_eq(specs.len, ARRAY_SIZE(leaders));
	for (size_t i = 0; i < specs.len; i++) {
		ck_assert_uint_eq(spec[i].leader, leaders[i]);
		ck_assert(spec[i].is_read == (i == 2 || i == 3 || i == 8));
		ck_assert(spec[i].reads_group == (i == 1 || i == 7));
	}
	ck_assert_str_eq(spec[1].name, "cycles:u");
	ck_assert(attr(1)->exclude_kernel && attr(2)->exclude_kernel && attr(2)->config == 0x201);
	ck_assert(!attr(3)->exclude_kernel && !attr(3)->exclude_user);
	remove_machine();
}

TEST(a_kprobe_has_arguments_only_at_the_entry_and_a_value_only_at_the_return)
{
	make_machine();
	const struct event_spec *spec =
		parse("kprobe:vfs_read,kprobe:vfs_read+5,kretprobe:vfs_read,"
		      "kprobe:0xffffffff81000020,kprobe:0xffffffff81000021");
	ck_assert_str_eq(spec[0].probe->name, "vfs_read");
	ck_assert(attr(0)->type == 6 && attr(0)->config1 == (uintptr_t)spec[0].probe->name);
	ck_assert_str_eq(spec[0].arguments.data[5].name, "arg6");
	ck_assert(attr(1)->config2 == 5 && !spec[1].arguments.len);
	ck_assert(attr(2)->config == 1 && spec[2].arguments.len == 1);
	ck_assert_str_eq(spec[2].variants.data[0].arguments.data[0].name, "retval");
	ck_assert(!attr(3)->config1 && attr(3)->config2 == 0xffffffff81000020);
	ck_assert(spec[3].arguments.len && !spec[4].arguments.len);
	remove_machine();
}

TEST(a_probes_terms_are_told_from_the_slashes_of_its_path_and_left_out_of_its_name)
{
	make_machine();
	const struct event_spec *spec = parse("cs,uprobe:/bin/sh:net/http.Get+4/args=2,period=3/");
	ck_assert_str_eq(spec[1].name, "uprobe:/bin/sh:net/http.Get+4");
	ck_assert_str_eq(last_query.name, "net/http.Get");
	ck_assert(last_query.offset == 4 && spec[1].period == 3);
	ck_assert(spec[1].arguments.len == 3 && spec[1].variants.data[0].arguments.len == 3);
	ck_assert_str_eq(spec[1].arguments.data[2].name, FIELD_FRAME);
	ck_assert_uint_eq(parse("uprobe:sh:0x40")->variants.len, 1);
	ck_assert(!*last_query.name && last_query.offset == 0x40);
	remove_machine();
}

TEST(each_site_of_a_usdt_probe_has_all_the_arguments_in_its_own_places)
{
	make_machine();
	const struct event_spec *spec = parse("usdt:/bin/sh:shop:sale");
	const struct event_variant *sites = spec->variants.data;
	ck_assert(spec->variants.len == 2 && spec->arguments.len == 2);
	ck_assert_uint_eq(spec->arguments.data[0].type, FIELD_SIGNED);
	ck_assert(sites[0].arguments.data[0].reg == 0 && sites[1].arguments.data[0].reg == 1);
	ck_assert_uint_eq(sites[1].arguments.data[1].place, ARGUMENT_UNAVAILABLE);
	ck_assert(sites[1].attr.config2 == 0x2000 && sites[1].attr.config >> 32 == 0x3000);
	remove_machine();
}
