/* What krec opens for a command line, on the machines and kernels of tests/unit/perf_model.h. */
#include "libcommon/base/buffer.h"
#include "record/broker/sampler.h"
#include "record/events/choice.h"
#include "record/events/list.h"
#include "record/host/perf_api.h"
#include "tests/unit/files.h"
#include "tests/unit/perf_model.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <unistd.h>

struct run {
	char *words;
	VEC(char *) argv;
	struct settings settings;
	struct perf_features features;
	struct target target;
	struct notes notes;
	event_spec_vec specs;
	u32_vec tracepoint_fds;
	struct sampler sampler;
	struct error *error;
	struct buffer text;
};

static void put_file(const char *name, const char *text)
{
	AUTO_FREE char *path = xasprintf("%s/%s", perf_api_root(), name);
	files_put_line(path, text);
}

static void put_tracing_files(void)
{
	put_file("kallsyms", "ffffffff81000010 T vfs_read");
	put_file("events/io/write/id", "7");
	put_file("events/io/write/format", "name: write\n\tfield:int fd;\toffset:8;\n"
					   "\tfield:char no_name[16];\toffset:12;");
	put_file("events/io/internal/format", "name: internal");
	put_file("events/sched/sched_switch/id", "8");
	put_file("events/sched/sched_switch/format", "name: sched_switch");
}

/* Does what krec does until all events are open. The options have spaces between them. */
static void start(struct run *run, struct model_options machine, const char *options)
{
	*run = (struct run){ .words = xasprintf("krec -m 64 %s true", options),
			     .target.cgroup_fd = -1 };
	for (char *rest = run->words, *word; (word = strsep(&rest, " "));)
		if (*word)
			vec_push(&run->argv, word);
	vec_push(&run->argv, NULL);
	assert_ok(settings_parse(&run->settings, (int)run->argv.len - 1, run->argv.data));
	model_start(&machine);
	assert_ok(features_find(&run->features));
	assert_ok(target_init(&run->target, &run->settings.target, &run->features,
			      (uint32_t)getpid()));
	if (strstr(options, "io:") || strstr(options, "probe:"))
		put_tracing_files();
	AUTO_FREE char *kallsyms = xasprintf("%s/kallsyms", perf_api_root());
	const struct event_dirs dirs = { model_pmu_dir(), perf_api_root(), kallsyms };
	const struct choice_input choice = { &run->settings, &dirs,	  &run->features,
					     &run->target,   &run->notes, &run->tracepoint_fds };
	const struct sampler_input sampling = { .settings = &run->settings,
						.specs = &run->specs,
						.features = &run->features,
						.target = &run->target,
						.notes = &run->notes };
	run->error =
		event_choice_make(&choice, &run->specs) ?: sampler_init(&run->sampler, &sampling) ?: sampler_connect(&run->sampler);
}

static void finish(struct run *run)
{
	sampler_deinit(&run->sampler);
	vec_for_each(fd, &run->tracepoint_fds)
		close((int)*fd);
	vec_deinit(&run->tracepoint_fds);
	event_specs_deinit(&run->specs);
	notes_deinit(&run->notes);
	target_deinit(&run->target);
	settings_deinit(&run->settings);
	model_stop();
	error_destroy(run->error);
	buffer_deinit(&run->text);
	vec_deinit(&run->argv);
	free(run->words);
}

#define AUTO_RUN CLEANUP(finish) struct run

static bool takes_samples(const struct model_event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_IP &&
	       !(event->attr.type == PERF_TYPE_SOFTWARE &&
		 event->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES);
}

/* The error, or "CPUS:PMU/CONFIG/MODIFIERS" for what samples; H stands for exclude_guest. */
static const char *outcome(struct run *run)
{
	if (run->error)
		return run->error->message;
	AUTO_FREE char *last = NULL;
	vec_for_each(event, model_events()) {
		if (!takes_samples(event))
			continue;
		const struct perf_event_attr *attr = &event->attr;
		char *text =
			xasprintf(":%s/%" PRIx64 "/%s%s%.*s", event->pmu, (uint64_t)attr->config,
				  attr->exclude_kernel ? "u" : "", attr->exclude_guest ? "H" : "",
				  (int)attr->precise_ip, "ppp");
		if (last && strcmp(last, text) != 0)
			buffer_printf(&run->text, "%s ", last);
		buffer_printf(&run->text, "%d", event->cpu);
		free(last);
		last = text;
	}
	buffer_put_text(&run->text, last ?: "");
	return buffer_text(&run->text);
}

static const char *note(const struct run *run, const char *topic)
{
	vec_for_each(it, &run->notes.notes)
		if (strcmp(it->topic, topic) == 0)
			return it->cause;
	return "";
}

static const struct model_kernel *oldest_kernel(const struct model_machine *machine)
{
	const struct model_kernel *kernel = model_kernels;
	while (strcmp(kernel->name, machine->oldest_kernel) != 0)
		kernel++;
	return kernel;
}

struct expectation {
	const char *machine;
	const char *kernel;
	const char *options;
	const char *outcome; /* all of it, or a part of the error */
};

static void expect(const struct expectation *rows, size_t count, bool unprivileged)
{
	for (const struct expectation *row = rows; row < rows + count; row++) {
		AUTO_RUN run;
		start(&run, (struct model_options){ row->machine, row->kernel, unprivileged },
		      row->options);
		const char *got = outcome(&run);
		ck_assert_msg(run.error ? strstr(got, row->outcome) != NULL
					: strcmp(got, row->outcome) == 0,
			      "%s, %s, %s: %s", row->machine, row->kernel, row->options, got);
	}
}

TEST(each_kernels_features_are_found_by_trying)
{
	static const char *const expected[][2] = {
		{ "4.18", "" },
		{ "5.4", " ksymbol" },
		{ "5.4.286", " ksymbol lost_count" },
		{ "5.10", " ksymbol text_poke cgroup" },
		{ "5.15", " ksymbol text_poke cgroup build_id" },
		{ "6.12", " ksymbol text_poke cgroup build_id lost_count" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		AUTO_RUN run;
		start(&run, (struct model_options){ "skylake", expected[i][0] }, "-a -g");
		assert_ok(run.error);
		bool ksymbol = false, text_poke = false, cgroup = false, build_id = false,
		     lost = false;
		vec_for_each(event, model_events()) {
			ksymbol |= event->attr.ksymbol;
			text_poke |= event->attr.text_poke;
			cgroup |= event->attr.cgroup;
			build_id |= event->attr.build_id;
			lost |= !!(event->attr.read_format & PERF_FORMAT_LOST);
		}
		buffer_printf(&run.text, "%s%s%s%s%s", ksymbol ? " ksymbol" : "",
			      text_poke ? " text_poke" : "", cgroup ? " cgroup" : "",
			      build_id ? " build_id" : "", lost ? " lost_count" : "");
		ck_assert_str_eq(buffer_text(&run.text), expected[i][1]);
	}
}

static void check_default(struct model_options machine, const char *options)
{
	AUTO_RUN run;
	start(&run, machine, options);
	ck_assert_msg(!run.error, "%s, %s, %s: %s", machine.machine, machine.kernel, options,
		      outcome(&run));
	const bool has_pmu = strcmp(machine.machine, "vm") != 0;
	AUTO_FREE char *name = xasprintf("%s%s", has_pmu ? "cycles" : "cpu-clock",
					 machine.unprivileged ? ":u" : "");
	ck_assert_str_eq(run.specs.data[0].name, name);
	ck_assert(has_pmu == !strstr(note(&run, NOTE_EVENT), "no cycles event"));
	ck_assert_str_eq(note(&run, NOTE_PRECISION), "");
	/* The models have no tracefs. */
	if (run.settings.sampling.off_cpu)
		ck_assert(strstr(note(&run, NOTE_OMITTED), "wakers cannot be seen"));
	else
		ck_assert_str_eq(note(&run, NOTE_OMITTED), "");
	uint32_t sampled = 0, mapped = 0;
	vec_for_each(event, model_events()) {
		mapped |= (uint32_t)event->attr.mmap2 << event->cpu;
		if (!takes_samples(event))
			continue;
		sampled += 1U << 4 * event->cpu;
		ck_assert(event->attr.freq && event->attr.sample_freq <= 25000);
		ck_assert(!settings_copies_stacks(&run.settings.sampling) ||
			  (event->attr.sample_stack_user && !event->attr.precise_ip));
	}
	ck_assert_uint_eq(sampled, 0x1111);
	ck_assert_uint_eq(mapped, 0xf);
}

TEST(everywhere_the_default_samples_each_cpu_once_and_is_not_precise_where_stacks_are_copied)
{
	static const char *const for_root[] = { "-a", "-a -g -F max",
						"--call-graph dwarf --off-cpu",
						"-a --call-graph fp" };
	static const char *const for_users[] = { "-g", "--call-graph fp" };
	for (const struct model_machine *machine = model_machines; machine->name; machine++) {
		for (const struct model_kernel *kernel = oldest_kernel(machine); kernel->name;
		     kernel++) {
			struct model_options options = { machine->name, kernel->name };
			for (size_t i = 0; i < ARRAY_SIZE(for_root); i++)
				check_default(options, for_root[i]);
			options.unprivileged = true;
			for (size_t i = 0; i < ARRAY_SIZE(for_users); i++)
				check_default(options, for_users[i]);
		}
	}
}

TEST(without_copied_stacks_the_default_is_as_precise_as_the_machine_allows)
{
	static const struct expectation rows[] = {
		{ "sandy-bridge", "4.18", "", "0123:cpu/0/Hpp" },
		{ "skylake", "5.4", "--call-graph fp", "0123:cpu/0/Hppp" },
		{ "ice-lake", "5.10", "-a", "0123:cpu/0/Hppp" },
		{ "ice-lake", "5.10", "-a -g", "0123:cpu/0/H" },
		{ "alder-lake", "5.15", "-a",
		  "01:cpu_core/400000000/Hppp 23:cpu_atom/a00000000/Hppp" },
		{ "zen", "5.15", "-a", "0123:ibs_op/0/pp" },
		{ "zen", "5.15", "-a -g", "0123:cpu/0/H" },
		{ "zen", "6.12", "", "0123:cpu/0/H" },
		{ "vm-with-counters", "5.10", "-a", "0123:cpu/0/H" },
		{ "vm", "5.10", "-a", "0123:software/0/" },
	};
	expect(rows, ARRAY_SIZE(rows), false);
	static const struct expectation for_users[] = {
		{ "skylake", "6.12", "", "0123:cpu/0/uHppp" },
		{ "zen", "6.12", "", "0123:cpu/0/uH" },
	};
	expect(for_users, ARRAY_SIZE(for_users), true);
}

TEST(guests_are_excluded_unless_the_pmu_refuses_or_the_user_asks)
{
	static const struct expectation rows[] = {
		{ "apple-m1", "6.12", "-g",
		  "01:apple_icestorm_pmu/800000000/H 23:apple_firestorm_pmu/900000000/H" },
		{ "apple-m1", "6.12", "-e cycles:G", "cannot sample it" },
		{ "graviton", "5.10", "-g", "0123:armv8_pmuv3_0/0/H" },
		{ "zen", "6.12", "-a -e ibs_op/cnt_ctl=1/", "0123:ibs_op/80000/" },
		{ "zen", "6.12", "-a -e cycles:p", "0123:ibs_op/0/p" },
		{ "zen", "6.12", "-a -e cycles:HP", "0123:cpu/0/H" },
		{ "skylake", "6.12", "-e cycles:GH", "0123:cpu/0/" },
	};
	expect(rows, ARRAY_SIZE(rows), false);
}

TEST(each_kind_of_core_gets_the_event_on_its_own_pmu_and_in_its_own_encoding)
{
	static const struct expectation rows[] = {
		{ "alder-lake", "6.12", "-e mem-stores:p",
		  "01:cpu_core/2cd/Hp 23:cpu_atom/6d0/Hp" },
		{ "alder-lake", "6.12", "-e mem-stores/umask=1/",
		  "01:cpu_core/1cd/H 23:cpu_atom/1d0/H" },
		{ "alder-lake", "6.12", "-e r3c", "01:cpu_core/3c/H 23:cpu_atom/3c/H" },
		{ "alder-lake", "6.12", "-a -e cpu_atom/mem-stores/", "23:cpu_atom/6d0/H" },
		{ "alder-lake", "6.12", "-e page-faults", "0123:software/2/" },
		{ "apple-m1", "6.1", "-e instructions",
		  "01:apple_icestorm_pmu/1/H 23:apple_firestorm_pmu/1/H" },
		{ "big-little", "4.18", "-a -e instructions",
		  "01:armv8_cortex_a53/1/H 23:armv8_cortex_a72/1/H" },
	};
	expect(rows, ARRAY_SIZE(rows), false);
}

TEST(a_pmu_that_is_left_without_the_event_is_named)
{
	static const char *const rows[][4] = {
		{ "alder-lake", "-e mem-loads-aux", "01:cpu_core/8203/H", "on cpu_atom," },
		{ "graviton", "-a -e bus_access", "0123:armv8_pmuv3_0/19/H", "on arm_dsu_0," },
	};
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		AUTO_RUN run;
		start(&run, (struct model_options){ rows[i][0], "6.12" }, rows[i][1]);
		ck_assert_str_eq(outcome(&run), rows[i][2]);
		ck_assert_ptr_nonnull(strstr(note(&run, NOTE_OMITTED), rows[i][3]));
	}
}

TEST(an_event_that_cannot_be_had_is_refused_with_a_remedy_that_works)
{
	static const struct expectation rows[] = {
		{ "sandy-bridge", "5.4", "-e cycles:ppp", "use :P" },
		{ "zen", "6.12", "-e cycles:p", "only on whole CPUs; record with -a" },
		{ "zen", "6.12", "-e ibs_op//", "only on whole CPUs; record with -a" },
		{ "zen", "6.12", "-a -e instructions:p", "use :P" },
		{ "zen", "6.12", "-a -e instructions:P", "0123:cpu/1/H" },
		{ "alder-lake", "6.12", "-C 0,1 -e cpu_atom/mem-stores/",
		  "none of the CPUs of -C" },
		{ "apple-m1", "6.12", "-e cache-misses", "see krec --list" },
		{ "vm", "6.12", "-e cycles", "use cpu-clock" },
		{ "vm", "6.12", "-e cycles:p", "use cpu-clock" },
	};
	expect(rows, ARRAY_SIZE(rows), false);
}

TEST(asking_for_precision_with_copied_stacks_gets_a_warning)
{
	static const struct {
		const char *machine;
		const char *options;
		bool warns;
	} rows[] = {
		{ "skylake", "-g -e cycles:p", true },
		{ "ice-lake", "--call-graph dwarf -e instructions,cycles:P", true },
		{ "zen", "-a -g -e cycles:P", true },
		{ "zen", "-a -g -e ibs_op//", true },
		{ "zen", "-g -e cycles:P", false },
		{ "skylake", "--call-graph fp -e cycles:ppp", false },
		{ "skylake", "-e cycles:p", false },
	};
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		AUTO_RUN run;
		start(&run, (struct model_options){ rows[i].machine, "5.15" }, rows[i].options);
		assert_ok(run.error);
		ck_assert_msg(!!*note(&run, NOTE_PRECISION) == rows[i].warns, "%s",
			      rows[i].options);
	}
}

TEST(a_hybrid_cpu_that_starts_offline_is_sampled_by_its_own_pmu_once_it_is_online)
{
	AUTO_RUN run;
	start(&run, (struct model_options){ "alder-lake", "6.12", .offline = 0xc }, "-a -g");
	assert_ok(run.error);
	model_bring_online(3);
	ck_assert(sampler_follow_cpus(&run.sampler));
	ck_assert_str_eq(outcome(&run), "01:cpu_core/400000000/H 3:cpu_atom/a00000000/H");
}

TEST(the_list_has_the_hardware_events_that_open)
{
	model_start(&(struct model_options){ "apple-m1", "6.12" });
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	event_list_print(out, &(struct event_dirs){ model_pmu_dir() }, "hardware");
	fclose(out);
	ck_assert(strstr(text, "cycles or cpu-cycles") && !strstr(text, "cache-misses"));
	model_stop();
}

/* The nth event that takes samples, in the order in which they got their rings. */
static const struct model_event *sampling_event(size_t nth)
{
	vec_for_each(event, model_events())
		if (takes_samples(event) && !nth--)
			return event;
	return NULL;
}

TEST(a_group_is_opened_on_each_kind_of_core_that_has_all_its_events)
{
	static const struct expectation rows[] = {
		{ "alder-lake", "6.12", "-e {cycles,instructions}:S",
		  "01:cpu_core/400000000/H 23:cpu_atom/a00000000/H" },
		{ "alder-lake", "6.12", "-e {cycles,mem-loads-aux}:S", "01:cpu_core/400000000/H" },
		{ "alder-lake", "6.12", "-a -e {cpu-clock,cpu_atom/mem-stores/}:S",
		  "23:software/0/" },
		{ "alder-lake", "6.12", "-e {cpu_core/mem-stores/,cpu_atom/mem-stores/}",
		  "make a group for each PMU" },
		{ "big-little", "4.18", "-e {cycles,instructions}:Su",
		  "01:armv8_cortex_a53/0/uH 23:armv8_cortex_a72/0/uH" },
		{ "skylake", "6.12", "-e {cycles,instructions}:Sp", "0123:cpu/0/Hp" },
		{ "skylake", "6.12", "-e {cycles,r1,r2,r3,page-faults}:S", "0123:cpu/0/H" },
		{ "skylake", "6.12", "-e {cycles,r1,r2,r3,r4}", "\"r4\" does not fit" },
	};
	expect(rows, ARRAY_SIZE(rows), false);
}

TEST(a_leader_that_reads_its_group_is_inherited_only_where_the_kernel_allows)
{
	static const struct {
		const char *kernel, *options;
		bool inherits, is_followed;
	} rows[] = { { "6.12", "", true }, { "6.1", "", false, true }, { "6.1", "-a" } };
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		AUTO_RUN run;
		AUTO_FREE char *options = xasprintf("%s -e {cycles,r1,cs}:S", rows[i].options);
		start(&run, (struct model_options){ "skylake", rows[i].kernel }, options);
		assert_ok(run.error);
		const struct model_event *leader = sampling_event(0);
		const struct stream *stream =
			stream_table_first(&run.sampler.table, STREAM_SAMPLES);
		ck_assert(leader->members == 2 && leader->attr.sample_type & PERF_SAMPLE_READ);
		ck_assert_uint_eq(stream->layout.read_format, leader->attr.read_format);
		ck_assert(leader->attr.inherit == rows[i].inherits);
		ck_assert(stream->attr.inherit == rows[i].inherits);
		ck_assert(sampler_follows_threads(&run.sampler) == rows[i].is_followed);
		ck_assert(stream[2].event == 2 && !stream[2].attr.sample_period);
	}
}

static void follow(struct run *run, const struct thread_change *changes, size_t count)
{
	const thread_change_vec list = { (struct thread_change *)changes, count };
	sampler_follow_threads(&run->sampler, &list);
}

TEST(an_old_kernels_group_is_opened_on_each_new_thread_until_that_ends)
{
	AUTO_RUN run;
	start(&run, (struct model_options){ "skylake", "6.1" }, "-e {cycles,r1}:S,page-faults");
	assert_ok(run.error);
	const size_t before = run.sampler.cpus.data[0].events.len;
	run.sampler.new_ids.len = 0;
	const struct thread_change changes[] = { { 70 }, { 71 }, { 70 }, { 71, 0, true } };
	follow(&run, changes, ARRAY_SIZE(changes));
	ck_assert_uint_eq(run.sampler.new_ids.len, MODEL_CPUS);
	ck_assert_uint_eq(run.sampler.cpus.data[0].events.len, before + 2);
	const struct model_event *last = &model_events()->data[model_events()->len - 1];
	ck_assert(last->pid == 70 && last->members == 1 && !last->attr.enable_on_exec);
	follow(&run, &(struct thread_change){ 70, 0, true }, 1);
	ck_assert_uint_eq(run.sampler.cpus.data[0].events.len, before);
}

TEST(a_cpu_that_comes_online_gets_the_whole_group)
{
	AUTO_RUN run;
	start(&run, (struct model_options){ "skylake", "6.1", .offline = 8 },
	      "-a -e {cycles,r1}:S");
	assert_ok(run.error);
	model_bring_online(3);
	ck_assert(sampler_follow_cpus(&run.sampler));
	ck_assert(sampling_event(3)->cpu == 3 && sampling_event(3)->members == 1);
}

TEST(branches_that_cannot_be_had_are_refused_with_a_remedy_that_works)
{
	static const struct expectation rows[] = {
		{ "skylake", "6.12", "-b", "0123:cpu/0/Hppp" },
		{ "sandy-bridge", "6.12", "-j stack,u -e cycles", "use -b" },
		{ "sandy-bridge", "6.12", "-b -e cycles", "0123:cpu/0/H" },
		{ "sandy-bridge", "6.12", "--call-graph lbr", "use -g" },
		{ "skylake", "6.12", "-b -e cpu-clock", "only hardware events" },
		{ "vm-with-counters", "6.12", "-b -e instructions", "leave them out" },
		{ "zen", "6.12", "-a -b", "leave them out" },
		{ "vm", "6.12", "-b", "leave them out" },
	};
	expect(rows, ARRAY_SIZE(rows), false);
}

TEST(only_hardware_events_take_their_calls_from_the_cpu)
{
	AUTO_RUN run;
	start(&run, (struct model_options){ "skylake", "6.12" },
	      "--call-graph lbr -e cycles,faults");
	assert_ok(run.error);
	const struct perf_event_attr *cycles = &sampling_event(0)->attr;
	const struct perf_event_attr *faults = &sampling_event(1)->attr;
	ck_assert_uint_eq(cycles->branch_sample_type,
			  PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_USER);
	ck_assert(cycles->sample_type & PERF_SAMPLE_CALLCHAIN && cycles->exclude_callchain_user);
	ck_assert(!(faults->sample_type & PERF_SAMPLE_BRANCH_STACK));
	ck_assert(faults->sample_type & PERF_SAMPLE_CALLCHAIN && !faults->exclude_callchain_user);
}

TEST(addresses_bring_data_mappings_and_weights_take_the_form_that_the_kernel_has)
{
	for (int is_new = 0; is_new < 2; is_new++) {
		AUTO_RUN run;
		start(&run, (struct model_options){ "skylake", is_new ? "5.15" : "5.10" },
		      "-d -W -e mem-stores:p");
		assert_ok(run.error);
		const uint64_t wanted = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC |
					(is_new ? PERF_SAMPLE_WEIGHT_STRUCT : PERF_SAMPLE_WEIGHT);
		ck_assert_uint_eq(sampling_event(0)->attr.sample_type & wanted, wanted);
		ck_assert(model_events()->data[0].attr.mmap_data);
		ck_assert_str_eq(note(&run, NOTE_OMITTED), "");
	}
}

TEST(on_whole_cpus_krecs_own_work_is_filtered_out_of_all_but_the_schedulers_story)
{
	AUTO_RUN run;
	start(&run, (struct model_options){ "vm", "6.12" },
	      "-a -e io:write,cpu-clock --filter fd>1 --filter fd<9 -e sched:sched_switch");
	assert_ok(run.error);
	const char *filter = sampling_event(0)->filter;
	ck_assert_ptr_eq(strstr(filter, "((fd>1) && (fd<9)) && "), filter);
	ck_assert_ptr_nonnull(strstr(filter, "COMM == \"krec-worker\""));
	ck_assert(!*sampling_event(1)->filter && !*sampling_event(2)->filter);
}

TEST(a_pattern_loses_what_does_not_open_and_later_groups_keep_their_leader)
{
	AUTO_RUN run;
	start(&run, (struct model_options){ "vm", "6.12" },
	      "-e io:* --filter fd>1 -e {cpu-clock,cs}:S");
	assert_ok(run.error);
	ck_assert_uint_eq(run.specs.len, 3);
	ck_assert(run.specs.data[1].leader == 1 && run.specs.data[2].leader == 1);
	ck_assert_ptr_nonnull(strstr(note(&run, NOTE_OMITTED), "io:internal"));
	ck_assert_str_eq(sampling_event(0)->filter, "fd>1");
	ck_assert(sampling_event(0)->attr.sample_type & PERF_SAMPLE_RAW);
}

TEST(a_filter_that_is_refused_gets_its_cause)
{
	static const struct expectation rows[] = {
		{ "vm", "6.12", "-e io:write --filter fd>1&&(no_nam==\"a&&b\")",
		  "did you mean no_name? The fields are fd, no_name, " },
		{ "vm", "6.12", "-e io:write --filter no_name==\"a&&b\"", "the kernel refuses \"" },
		{ "vm", "6.12", "-e kprobe:vfs_read --filter no_arg>1", "krep --where" },
		{ "vm", "6.12", "-e io:write -e cs --filter fd>1", "-e cs has none" },
	};
	expect(rows, ARRAY_SIZE(rows), false);
}

TEST(a_probe_is_never_inherited_and_leaves_room_for_its_registers)
{
	AUTO_RUN run;
	start(&run, (struct model_options){ "vm", "6.1" },
	      "--call-graph live,65528 -e kretprobe:vfs_read");
	assert_ok(run.error);
	const struct model_event *event = sampling_event(0);
	ck_assert(run.target.filtered && event->pid == -1 && !event->attr.inherit);
	ck_assert(event->attr.sample_period == 1 && event->attr.sample_regs_intr == 1);
	ck_assert_uint_lt(event->attr.sample_stack_user + 8 * 127 + 512, UINT16_MAX);
}
