/* The same perf records must give the same samples through krec and through the perf.data reader.
 */
#include "libcommon/base/file.h"
#include "libcommon/elf/sections.h"
#include "report/model/field.h"
#include "report/replay/perf_header.h"
#include "report/replay/replay.h"
#include "tests/unit/binaries.h"
#include "tests/unit/record/rig.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#define LIBRARY_ADDR UINT64_C(0x7f0000000000)
#define JIT_ADDR UINT64_C(0x10000000)
#define KERNEL_ADDR UINT64_C(0xffffffff81000000)
#define STACK_ADDR UINT64_C(0x7ffff0000000)

enum {
	FIRST_ID = 1 << 22, /* above every real one, so that /proc has nothing to add */
	STACK_WORDS = 48,
	MAX_CHAIN = 6,
	STEPS = 600,
	STEPS_WITH_THREADS = 6000,
	SEEDS = 6,
	PLACES = 12,
	FEATURE_ARCH = 6, /* of a perf.data */
};

/* A machine whose history is random, but could have happened. */
struct machine {
	uint64_t seed;
	bool has_fields;       /* a group, addresses, weights and branches */
	size_t unwind_threads; /* with them, batches are long and the library also moves */
	uint64_t counts[2];
	struct rig rig;
	struct buffer perf_data;
	struct buffer record;
	uint64_t time_ns;
	uint32_t next_id;
	VEC(struct thread_ids {
		uint32_t pid;
		uint32_t tid;
	}) threads;
	char library_path[PATH_MAX];
	struct build_id library_id;
	struct segment text;
	uint64_t places[PLACES]; /* in the text; few, since each one costs an analysis */
	size_t samples;
};

static uint64_t roll(struct machine *machine, uint64_t sides)
{
	return unit_random(&machine->seed) % sides;
}

static void put(struct machine *machine, uint64_t word)
{
	buffer_put_uint(&machine->record, word, 8);
}

static void put_ids(struct machine *machine, uint32_t first, uint32_t second)
{
	put(machine, hashmap_pair(second, first));
}

static void put_text(struct machine *machine, const char *text)
{
	buffer_put_string(&machine->record, text);
	buffer_put_uint(&machine->record, 0, -machine->record.len % 8);
}

static void begin(struct machine *machine)
{
	machine->time_ns += 1 + roll(machine, 100000);
	machine->record.len = 0;
	put(machine, 0);
}

static void seal(struct machine *machine, uint32_t type, uint16_t misc)
{
	const struct perf_event_header header = { type, misc, machine->record.len };
	memcpy(machine->record.data, &header, sizeof(header));
	buffer_put(&machine->perf_data, machine->record.data, machine->record.len);
}

static void emit(struct machine *machine, uint32_t type, uint16_t misc, struct thread_ids thread)
{
	struct sampler *sampler = &machine->rig.sampler;
	const bool is_sample = type == PERF_RECORD_SAMPLE;
	if (!is_sample) {
		put_ids(machine, thread.pid, thread.tid);
		put(machine, machine->time_ns);
		put(machine, 0);
	}
	seal(machine, type, misc);
	ring_vec *rings = is_sample ? &sampler->sample_rings : &sampler->sideband_rings;
	ck_assert(rig_produce(&rings->data[roll(machine, RIG_CPUS)], machine->record.data,
			      machine->record.len));
}

static uint64_t user_addr(struct machine *machine)
{
	if (!roll(machine, 6))
		return JIT_ADDR + roll(machine, 0x3000);
	return machine->places[roll(machine, PLACES)];
}

static void map(struct machine *machine, struct thread_ids thread, bool is_library)
{
	begin(machine);
	put_ids(machine, thread.pid, thread.tid);
	const uint64_t shift = machine->unwind_threads ? 0x1000 * roll(machine, 2) : 0;
	put(machine, is_library ? LIBRARY_ADDR + shift : JIT_ADDR + 0x1000 * roll(machine, 2));
	put(machine, is_library ? machine->text.file_size / 4096 * 4096 : 0x1000);
	put(machine, is_library ? machine->text.file_offset : 0);
	buffer_put_uint(&machine->record, is_library ? machine->library_id.size : 0, 4);
	buffer_put(&machine->record, machine->library_id.bytes, 20);
	put_ids(machine, 5 /* readable and executable */, 2 /* private */);
	put_text(machine, is_library ? machine->library_path : "//anon");
	emit(machine, PERF_RECORD_MMAP2,
	     PERF_RECORD_MISC_USER | (is_library ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0), thread);
}

static void name(struct machine *machine, struct thread_ids thread, bool is_exec)
{
	begin(machine);
	put_ids(machine, thread.pid, thread.tid);
	put_text(machine, (const char *[]){ "one", "two", "a longer name" }[roll(machine, 3)]);
	emit(machine, PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0, thread);
}

static void tell_of_task(struct machine *machine, uint32_t type, struct thread_ids thread,
			 struct thread_ids parent)
{
	begin(machine);
	put_ids(machine, thread.pid, parent.pid);
	put_ids(machine, thread.tid, parent.tid);
	put(machine, machine->time_ns);
	emit(machine, type, 0, type == PERF_RECORD_FORK ? parent : thread);
}

static void put_chain(struct machine *machine, uint64_t ip, bool in_kernel, uint64_t user_ip)
{
	const uint64_t kernel_len = in_kernel ? 1 + roll(machine, 3) : 0;
	const uint64_t user_len = user_ip ? 1 + roll(machine, MAX_CHAIN - kernel_len) : 0;
	put(machine, kernel_len + !!kernel_len + user_len + !!user_len);
	for (uint64_t i = 0; i < kernel_len + !!kernel_len; i++)
		put(machine, !i	      ? PERF_CONTEXT_KERNEL
			     : i == 1 ? ip
				      : KERNEL_ADDR + roll(machine, 64));
	for (uint64_t i = 0; i < user_len + !!user_len; i++)
		put(machine, !i ? PERF_CONTEXT_USER : i == 1 ? user_ip : user_addr(machine));
}

static void put_user_state(struct machine *machine, const struct stream *stream, uint64_t user_ip)
{
	const enum arch arch = stream->layout.arch;
	put(machine, user_ip ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_NONE);
	for (uint32_t number = 0; user_ip && number < 64; number++)
		if (stream->layout.regs_user_mask >> number & 1)
			put(machine, number == perf_ip_register(arch) ? user_ip
				     : number == perf_sp_register(arch)
					     ? STACK_ADDR
					     : STACK_ADDR + 16 * roll(machine, 8));
	const uint64_t words = user_ip ? stream->attr.sample_stack_user / 8 : 0;
	put(machine, 8 * words);
	for (uint64_t i = 0; i < words; i++)
		put(machine, roll(machine, 8) ? user_addr(machine) : STACK_ADDR + 8 * (i + 2));
	if (words)
		put(machine, 8 * (roll(machine, 2) ? words : roll(machine, words)));
}

static void put_counters(struct machine *machine, uint64_t read_format)
{
	put(machine, ARRAY_SIZE(machine->counts));
	for (uint64_t left = read_format & STREAMS_READ_TIMES; left; left &= left - 1)
		put(machine, machine->time_ns);
	for (size_t i = 0; i < ARRAY_SIZE(machine->counts); i++) {
		put(machine, machine->counts[i] += 1 + roll(machine, 1000));
		if (read_format & PERF_FORMAT_ID)
			put(machine, 1 + i);
	}
	machine->samples++; /* the member's */
}

static void put_branches(struct machine *machine)
{
	const uint64_t count = roll(machine, 5);
	put(machine, count);
	for (uint64_t i = 0; i < count; i++) {
		for (int end = 0; end < 2; end++)
			put(machine, roll(machine, 4) ? user_addr(machine)
						      : KERNEL_ADDR + roll(machine, 64));
		put(machine, roll(machine, 3) | roll(machine, 50) << 4);
	}
}

/* The two events have different layouts: only the first one's samples give their period. */
static void sample(struct machine *machine, struct thread_ids thread)
{
	const uint64_t id = roll(machine, 2) ? 2 + machine->has_fields : 1;
	const struct stream *stream = &machine->rig.sampler.table.streams.data[id];
	const uint64_t type = stream->layout.sample_type;
	const bool in_kernel = !thread.pid || !roll(machine, 3), in_guest = !roll(machine, 40);
	const uint64_t user_ip =
		!thread.pid || (in_kernel && !roll(machine, 8)) ? 0 : user_addr(machine);
	const bool has_skid = !roll(machine, 8);
	const uint64_t ip = in_kernel ? KERNEL_ADDR + roll(machine, 64) : user_ip - 4 * has_skid;
	begin(machine);
	put(machine, id);
	put(machine, ip);
	put_ids(machine, thread.pid, thread.tid);
	put(machine, machine->time_ns);
	/* Of these events, only the faults have addresses. */
	if (type & PERF_SAMPLE_ADDR)
		put(machine, id > 1 ? user_addr(machine) : 0);
	if (type & PERF_SAMPLE_PERIOD)
		put(machine, 1 + roll(machine, 1000));
	if (type & PERF_SAMPLE_READ)
		put_counters(machine, stream->layout.read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		put_chain(machine, ip, in_kernel, user_ip);
	if (type & PERF_SAMPLE_BRANCH_STACK)
		put_branches(machine);
	if (type & PERF_SAMPLE_STACK_USER)
		put_user_state(machine, stream, user_ip);
	if (type & PERF_SAMPLE_WEIGHT_TYPE)
		put(machine, roll(machine, 300));
	if (type & PERF_SAMPLE_DATA_SRC)
		put(machine, id > 1 ? roll(machine, UINT64_C(1) << 46) : 0);
	emit(machine, PERF_RECORD_SAMPLE,
	     in_guest	 ? PERF_RECORD_MISC_GUEST_KERNEL
	     : in_kernel ? PERF_RECORD_MISC_KERNEL
			 : PERF_RECORD_MISC_USER,
	     thread);
	machine->samples++;
}

static void exit_thread(struct machine *machine, size_t index)
{
	const struct thread_ids thread = machine->threads.data[index];
	vec_splice(&machine->threads, index, 1, 0);
	tell_of_task(machine, PERF_RECORD_EXIT, thread, thread);
	/* Samples trail an exit, at last without IDs. */
	sample(machine, thread);
	sample(machine, (struct thread_ids){ roll(machine, 2) ? thread.pid : NO_ID, NO_ID });
}

static void exec(struct machine *machine, struct thread_ids thread)
{
	for (size_t i = machine->threads.len; i--;)
		if (machine->threads.data[i].pid == thread.pid &&
		    machine->threads.data[i].tid != thread.tid)
			exit_thread(machine, i);
	name(machine, thread, true);
	sample(machine, thread);
	map(machine, thread, true);
}

static void step(struct machine *machine)
{
	const size_t index = roll(machine, machine->threads.len);
	const struct thread_ids thread = machine->threads.data[index];
	const uint64_t choice = roll(machine, 24);
	if (choice < 2) {
		const uint32_t id = machine->next_id++;
		const struct thread_ids child = { choice ? id : thread.pid, id };
		vec_push(&machine->threads, child);
		tell_of_task(machine, PERF_RECORD_FORK, child, thread);
	} else if (choice == 2 && thread.pid == thread.tid) {
		exec(machine, thread);
	} else if (choice == 3 && index) {
		exit_thread(machine, index);
	} else if (choice == 4) {
		name(machine, thread, false);
	} else if (choice == 5) {
		map(machine, thread, machine->unwind_threads && roll(machine, 2));
	} else if (choice == 6) {
		sample(machine, (struct thread_ids){ 0, 0 });
	} else if (choice == 7) {
		/* A thread without a record. For a whole process, krec would turn to /proc. */
		sample(machine, (struct thread_ids){ thread.pid, machine->next_id++ });
	} else if (choice == 8 && (!machine->unwind_threads || !roll(machine, 16))) {
		rig_process(&machine->rig, machine->time_ns);
	} else {
		sample(machine, thread);
	}
}

static void start(struct machine *machine, enum call_graph call_graph, const char *path)
{
	ck_assert_ptr_nonnull(realpath(binaries_libc_path(), machine->library_path));
	struct binary *library = binaries_open(binaries_libc_path());
	machine->library_id = binary_layout(library)->gnu_build_id;
	vec_for_each(segment, &binary_layout(library)->segments)
		if (segment->executable)
			machine->text = *segment;
	binary_destroy(library);
	for (size_t i = 0; i < PLACES; i++)
		machine->places[i] = LIBRARY_ADDR + roll(machine, machine->text.file_size);
	machine->rig = (struct rig){
		{ .target.all_cpus = true,
		  .sampling = { .call_graph = call_graph,
				.data_addresses = machine->has_fields,
				.weights = machine->has_fields,
				.branch_filter = machine->has_fields && call_graph != CALL_GRAPH_LBR
							 ? PERF_SAMPLE_BRANCH_ANY
							 : 0 },
		  .capture.code_budget = 8 * MIB,
		  .output = path },
		machine->has_fields ? "{cycles,instructions}:S,page-faults/period=7/"
				    : "cpu-clock,page-faults/period=7/",
		MIB,
		8 * STACK_WORDS,
		.features = { .kernel_samples = true,
			      .build_id = true,
			      .max_rate_hz = 1000,
			      .max_chain = MAX_CHAIN },
		.target.cpu_wide = true,
		.unwind_threads = machine->unwind_threads,
	};
	rig_start(&machine->rig);
}

static void start_perf_data(struct machine *machine)
{
	buffer_put(&machine->perf_data, "PERFILE2\x10\0\0\0\0\0\0\0", 16);
	begin(machine);
	put(machine, FEATURE_ARCH);
	buffer_put_uint(&machine->record, 12, 4);
	strcpy(memset(buffer_extend(&machine->record, 12), 0, 12), arch_name(arch_of_host()));
	seal(machine, PERF_TOOL_FEATURE, 0);
	const stream_vec *streams = &machine->rig.sampler.table.streams;
	ck_assert_uint_eq(streams->len, 3 + machine->has_fields);
	ck_assert_uint_ne(streams->data[1].layout.sample_type, streams->data[2].layout.sample_type);
	for (uint64_t id = 0; id < streams->len; id++) {
		struct perf_event_attr attr = streams->data[id].attr;
		attr.sample_max_stack = MAX_CHAIN;
		begin(machine);
		buffer_put(&machine->record, &attr, sizeof(attr));
		put(machine, id);
		seal(machine, PERF_TOOL_ATTR, 0);
	}
	const struct thread_ids first = { FIRST_ID, FIRST_ID };
	machine->next_id = FIRST_ID + 1;
	vec_push(&machine->threads, first);
	exec(machine, first);
}

static void describe_fields(const struct profile *profile, size_t sample, struct buffer *out)
{
	struct field_cell cell = field_cell_at(profile, sample, 0);
	for (; cell.schema && cell.index < cell.schema->fields.len; cell.index++) {
		if (!field_cell_is_present(cell))
			continue;
		buffer_printf(out, " %s=", field_cell_field(cell)->name);
		if (cell.index != cell.schema->branch_field) {
			field_cell_put(out, profile, cell);
			continue;
		}
		const struct branch_list list = field_branches(profile, sample);
		for (const struct profile_branch *it = list.data; it < list.data + list.len; it++)
			buffer_printf(
				out, "%" PRIx64 "/%" PRIx64 "/%x,",
				profile->frames.data[profile_branch_source(profile, *it)].addr,
				profile->frames.data[profile_branch_target(profile, *it)].addr,
				it->flags);
	}
}

static void describe(const struct profile *profile, size_t sample, struct buffer *out)
{
	const struct profile_samples *samples = &profile->samples;
	const struct profile_thread *thread = &profile->threads.data[samples->thread[sample]];
	uint32_t stack = samples->stack[sample];
	buffer_printf(out,
		      "at %" PRIu64 ", %" PRIu64
		      " of %s, kind %d, %u/%u \"%s\" child of %u, end %d:",
		      samples->time_ns[sample], samples->period[sample],
		      profile->events.data[samples->event[sample]].unit == UNIT_CPU_NS ? "time"
										       : "faults",
		      thread->kind, thread->pid, thread->tid, profile_text(profile, thread->comm),
		      profile->processes.data[thread->process].parent_pid,
		      profile->stacks.data[stack].end);
	for (; !profile_stack_is_root(stack); stack = profile->stacks.data[stack].parent) {
		const uint32_t frame = profile->stacks.data[stack].frame;
		buffer_printf(out, " %s %" PRIx64 "%s;",
			      profile_text(profile, profile_frame_object(profile, frame)->name),
			      profile->frames.data[frame].addr,
			      profile->frames.data[frame].is_return ? " (return)" : "");
	}
	describe_fields(profile, sample, out);
}

/* Returns a bit for each enum stack_end that occurred. */
static uint32_t compare(const struct profile *by_krec, const struct profile *by_reader,
			size_t samples, uint64_t seed)
{
	ck_assert_uint_eq(by_krec->samples.len, samples);
	ck_assert_uint_eq(by_reader->samples.len, samples);
	uint32_t ends = 0;
	for (size_t i = 0; i < samples; i++) {
		AUTO_BUFFER struct buffer one = { 0 };
		AUTO_BUFFER struct buffer other = { 0 };
		describe(by_krec, i, &one);
		describe(by_reader, i, &other);
		if (strcmp(buffer_text(&one), buffer_text(&other)) != 0)
			ck_abort_msg("seed %" PRIu64 "\nkrec:      %.900s\nperf.data: %.900s", seed,
				     one.data, other.data);
		ends |= 1U << by_krec->stacks.data[by_krec->samples.stack[i]].end;
	}
	return ends;
}

static uint32_t run_history(enum call_graph call_graph, bool has_fields, size_t unwind_threads,
			    uint64_t seed)
{
	char folder[] = "/tmp/resolver-XXXXXX";
	ck_assert_ptr_nonnull(mkdtemp(folder));
	AUTO_FREE char *path = xasprintf("%s/run.krec", folder);
	struct machine machine = { seed, has_fields, unwind_threads, .time_ns = RIG_START_NS };
	start(&machine, call_graph, path);
	start_perf_data(&machine);
	for (int i = 0; i < (unwind_threads ? STEPS_WITH_THREADS : STEPS); i++)
		step(&machine);
	ck_assert_int_eq(machine.rig.recorder.observer.early_count > 0, unwind_threads > 0);
	free(rig_stop(&machine.rig, machine.time_ns).path);
	static const struct replay_options options = { .catalog.symfs = "/nonexistent",
						       .catalog.no_debuginfod = true };
	struct replay *by_krec = replay_create(&options), *by_reader = replay_create(&options);
	assert_ok(replay_add_file(by_krec, path));
	assert_ok(replay_add_memory(by_reader, "perf.data", machine.perf_data.data,
				    machine.perf_data.len));
	ck_assert_uint_eq(replay_profile(by_reader)->schemas.len > 0, has_fields);
	unlink(path);
	rmdir(folder);
	const uint32_t ends =
		compare(replay_profile(by_krec), replay_profile(by_reader), machine.samples, seed);
	replay_destroy(by_krec);
	replay_destroy(by_reader);
	buffer_deinit(&machine.perf_data);
	buffer_deinit(&machine.record);
	vec_deinit(&machine.threads);
	return ends;
}

static void check_histories(enum call_graph call_graph, uint32_t expected_ends)
{
	uint32_t ends = 0;
	for (uint64_t seed = 1; seed <= SEEDS; seed++)
		ends |= run_history(call_graph, false, 0, seed);
	ck_assert_uint_eq(ends & (expected_ends | 1U << END_NO_BINARY), expected_ends);
}

#define UNWOUND_ENDS \
	(1U << END_NO_USER | 1U << END_STACK_COPY | 1U << END_UNMAPPED | 1U << END_NO_STACK)

TEST(krec_and_the_perf_data_reader_agree_without_call_graphs)
{
	check_histories(CALL_GRAPH_NONE, 1U << END_NO_USER);
}

TEST(they_agree_on_frame_pointer_chains)
{
	check_histories(CALL_GRAPH_FP,
			1U << END_NO_USER | 1U << END_FRAME_POINTER | 1U << END_DEPTH_LIMIT);
}

TEST(they_agree_on_stacks_that_krec_unwinds)
{
	check_histories(CALL_GRAPH_LIVE, UNWOUND_ENDS);
}

TEST(they_agree_on_stacks_that_krec_unwinds_on_several_threads)
{
	for (uint64_t seed = 1; seed <= 2; seed++)
		run_history(CALL_GRAPH_LIVE, seed == 2, 3, seed);
}

TEST(they_agree_on_raw_stacks_that_krep_unwinds)
{
	check_histories(CALL_GRAPH_DWARF, UNWOUND_ENDS);
}

TEST(they_agree_on_counters_addresses_weights_and_branches)
{
	static const enum call_graph call_graphs[] = { CALL_GRAPH_NONE, CALL_GRAPH_FP,
						       CALL_GRAPH_LIVE, CALL_GRAPH_DWARF,
						       CALL_GRAPH_LBR };
	for (size_t i = 0; i < ARRAY_SIZE(call_graphs); i++)
		run_history(call_graphs[i], true, 0, 1 + i);
}
