/*
 * CPython. Its frames are on the heap and gone a moment later, so the BPF program reads them at the
 * sample. This asks for that program where it is missing, and names what it brings.
 */
#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"
#include "libcommon/linux/perf_record.h"
#include "record/host/machine.h"
#include "record/runtimes/python/codes.h"
#include "record/runtimes/python/reading.h"
#include "record/runtimes/python/weave.h"
#include "record/runtimes/runtime.h"
#include "record/sandbox/requests.h"

/* Two samples within this time make a process busy. */
#define BUSY_NS NS_PER_S
#define FIRST_RETRY_NS (2 * NS_PER_MS)
#define LAST_RETRY_NS NS_PER_S

struct python {
	VEC(struct known_build {
		struct python_build build;
		const char *obstacle;
	}) builds;
	struct python_codes codes;
	struct python_reading reading;
	VEC(struct python_entry) entries; /* these are of the sample in hand */
	VEC(struct python_run) runs;
	raw_frame_vec frames;
	raw_frame_vec woven;
};

struct interpreter {
	struct object *binary;
	struct process_family family;
	uint64_t announced_ns; /* to the BPF program; or 0 */
	uint64_t scripts_unix_ns;
	uint64_t retry_ns;
	uint64_t sampled_ns;
	const struct extra *frames; /* of the sample in hand, or NULL */
};

static struct python *python_of(struct runtime *runtime)
{
	return runtime->state = runtime->state ?: xcalloc(1, sizeof(struct python));
}

static void forget(struct runtime *runtime)
{
	struct python *python = python_of(runtime);
	vec_for_each(known, &python->builds)
		python_build_deinit(&known->build);
	vec_deinit(&python->builds);
	python_codes_deinit(&python->codes);
	vec_deinit(&python->entries);
	vec_deinit(&python->runs);
	vec_deinit(&python->frames);
	vec_deinit(&python->woven);
	free(TAKE(runtime->state));
}

static const struct known_build *find_build(struct runtime *runtime, struct object *binary)
{
	struct python *python = python_of(runtime);
	vec_for_each(known, &python->builds)
		if (known->build.serial == binary->serial)
			return known;
	struct known_build known;
	known.obstacle = python_build_init(&known.build, binary);
	runtime->memory_size +=
		sizeof(known) + known.build.ranges.cap * sizeof(struct python_range);
	vec_push(&python->builds, known);
	return &python->builds.data[python->builds.len - 1];
}

static const struct python_build *build_of(const struct runtime_process *process)
{
	const struct interpreter *interpreter = process->state;
	return &find_build(process->runtime, interpreter->binary)->build;
}

static bool open_process(struct runtime_process *process, const struct runtime_binary *binary)
{
	struct interpreter *interpreter = process->state = xcalloc(1, sizeof(*interpreter));
	interpreter->binary = binary->object;
	return true;
}

static void close_process(struct runtime_process *process)
{
	free(process->state);
}

struct announcement {
	uint32_t pid;
	uint32_t minor;
	struct added_python added;
};

static void run_announcement(void *context)
{
	struct announcement *job = context;
	if (!request_add_python(job->pid, job->minor, &job->added))
		job->added = (struct added_python){ .scripts_unix_ns = UINT64_MAX };
}

/* Returns whether that was news to the program. During exec, a process's family is not settled. */
static bool announce(struct runtime_process *process)
{
	struct interpreter *interpreter = process->state;
	struct announcement *job = xmalloc(sizeof(*job));
	*job = (struct announcement){ process->process->pid,
				      .minor = build_of(process)->layout->minor };
	interpreter->retry_ns = MIN(2 * interpreter->retry_ns ?: FIRST_RETRY_NS, LAST_RETRY_NS);
	const bool has_run = guard_run(process->runtime->binaries->guard, run_announcement, job);
	interpreter->announced_ns = machine_now_ns();
	if (!has_run)
		return true;
	const bool is_news =
		memcmp(&job->added.family, &interpreter->family, sizeof(interpreter->family)) != 0;
	interpreter->family = job->added.family;
	interpreter->scripts_unix_ns = job->added.scripts_unix_ns;
	free(job);
	return is_news;
}

static void prepare(struct runtime *runtime, struct runtime_process *process, struct task *task)
{
	if ((process && !build_of(process)->layout) || !steering_load(runtime->steering))
		return;
	if (process && !((struct interpreter *)process->state)->announced_ns)
		announce(process);
	steering_want(runtime->steering, task, NO_ID);
	/* Its first samples tell whether the program has reached it. */
	if (process && !runtime->steering->table->target->cpu_wide)
		runtime->learned_ns = machine_now_ns();
}

static bool begin(struct runtime_process *process, const struct runtime_sample *sample)
{
	struct interpreter *interpreter = process->state;
	struct python *python = python_of(process->runtime);
	const struct python_layout *layout = build_of(process)->layout;
	interpreter->frames = NULL;
	vec_for_each(extra, sample->extras)
		if (layout && extra->header.kind == EXTRA_PYTHON_FRAMES)
			interpreter->frames = extra;
	const size_t before = python_codes_memory(&python->codes);
	vec_for_each(extra, sample->extras) {
		const struct python_entry entry = { extra->header.addr, extra->header.detail, 0 };
		if (interpreter->frames && extra->header.kind == EXTRA_PYTHON_CODE)
			python_codes_add(&python->codes, runtime_routines(process->runtime), layout,
					 python_code_key(interpreter->frames->header.addr, &entry),
					 extra->bytes, extra->header.size);
	}
	process->runtime->memory_size += python_codes_memory(&python->codes) - before;
	return interpreter->frames || (layout && sample->sample->is_asleep);
}

/* After a sample that the program could have given frames. */
static void steer(struct runtime_process *process, const struct runtime_sample *sample)
{
	struct interpreter *interpreter = process->state;
	struct steering *steering = process->runtime->steering;
	const struct perf_origin *origin = &sample->sample->origin;
	const bool is_busy = origin->time_ns - interpreter->sampled_ns < BUSY_NS ||
			     !steering->table->target->cpu_wide;
	if (sample->is_on_cpu)
		interpreter->sampled_ns = origin->time_ns;
	if (!(is_busy || steering->state == BPF_LOADED) || !steering_load(steering))
		return;
	if (is_busy && sample->is_on_cpu)
		steering_want(steering, sample->resolved->task, origin->cpu);
	if (interpreter->frames && sample->resolved->task)
		steering_confirm(steering, sample->resolved->task);
	if (interpreter->frames || origin->time_ns < interpreter->announced_ns)
		return;
	if (!interpreter->announced_ns)
		prepare(process->runtime, is_busy ? process : NULL, sample->resolved->task);
	else if (origin->time_ns < interpreter->announced_ns + interpreter->retry_ns ||
		 !announce(process))
		steering_insist(steering, sample->resolved->task, origin->time_ns);
}

static const struct known_code *find_code(struct runtime_process *process, uint64_t family,
					  const struct python_entry *entry)
{
	struct python *python = python_of(process->runtime);
	const uint64_t key = python_code_key(family, entry);
	const struct known_code *code = python_codes_find(&python->codes, key);
	if (LIKELY(code))
		return code;
	const struct python_layout *layout = build_of(process)->layout;
	const size_t before = python_codes_memory(&python->codes);
	python_codes_add(&python->codes, runtime_routines(process->runtime), layout, key,
			 &python->reading.code,
			 python_read_code(&python->reading, process->memory, layout, entry));
	process->runtime->memory_size += python_codes_memory(&python->codes) - before;
	return python_codes_find(&python->codes, key);
}

static void end_run(struct python *python, uint64_t marker)
{
	vec_push(&python->runs, (struct python_run){ (uint32_t)python->frames.len, marker });
}

/* Turns the entries into frames and runs. */
static void name_entries(struct runtime_process *process, uint64_t family, enum python_end end)
{
	struct python *python = python_of(process->runtime);
	const bool has_markers = build_of(process)->layout->runs != PYTHON_RUNS_OF_ONE;
	python->frames.len = python->runs.len = 0;
	vec_for_each(entry, &python->entries) {
		const struct known_code *code =
			entry->print ? find_code(process, family, entry) : NULL;
		if (entry->print && !code)
			vec_push(&python->frames, runtime_unknown_frame(process, true));
		else if (code && code->routine != NO_ID)
			vec_push(&python->frames,
				 runtime_frame(process->runtime,
					       python_codes_addr(&python->codes,
								 runtime_routines(process->runtime),
								 code, entry->position),
					       true));
		/* An evaluator that has no frame at the moment stays what it is. */
		const size_t taken =
			python->runs.len ? python->runs.data[python->runs.len - 1].end : 0;
		if ((!entry->print || !has_markers) && python->frames.len > taken)
			end_run(python, entry->print ? 0 : entry->addr);
	}
	if (end == PYTHON_END_BROKEN)
		vec_push(&python->frames, runtime_unknown_frame(process, true));
	if (python->frames.len >
	    (python->runs.len ? python->runs.data[python->runs.len - 1].end : 0))
		end_run(python, 0);
}

/* With -X perf, each function is called through generated code that only repeats its name. */
static void drop_trampolines(const struct runtime *runtime, raw_frame_vec *frames)
{
	size_t kept = 0;
	uint32_t callee = NO_ID;
	vec_for_each(frame, frames) {
		const struct object *object =
			callee == runtime->object->serial && frame->object != callee
				? objects_find(runtime->binaries->objects, frame->object)
				: NULL;
		callee = frame->object;
		if (!object || object->info.kind != OBJECT_JIT)
			frames->data[kept++] = *frame;
	}
	frames->len = kept;
}

static void put_frames(struct runtime_process *process, const struct runtime_sample *sample,
		       struct extra_header header, const void *entries)
{
	struct python *python = python_of(process->runtime);
	struct resolved_sample *resolved = sample->resolved;
	struct raw_frame *native = resolved->frames + resolved->kernel_frame_count;
	const bool is_leaf_alone = sample->method.user_frames == USER_FRAMES_LEAF;
	if (is_leaf_alone && python_build_role(build_of(process), native) < PYTHON_HANDLER)
		return;
	vec_resize(&python->entries, header.size / sizeof(struct python_entry));
	memcpy(python->entries.data, entries, python->entries.len * sizeof(struct python_entry));
	name_entries(process, header.addr, header.detail);
	if (!python->runs.len)
		return;
	if (is_leaf_alone) {
		*native = runtime_frame(process->runtime, python->frames.data[0].offset - 1, false);
		return;
	}
	resolved->end =
		weave_frames(&(struct weave){ build_of(process), native, sample->stack_pointers,
					      resolved->frame_count - resolved->kernel_frame_count,
					      resolved->end, python->frames.data, python->runs.data,
					      python->runs.len, header.detail,
					      .gap = { .object = SERIAL_UNKNOWN_USER } },
			     &python->woven);
	drop_trampolines(process->runtime, &python->woven);
	const size_t count = MIN(python->woven.len, STACK_MAX_DEPTH - resolved->kernel_frame_count);
	memcpy(native, python->woven.data, count * sizeof(*native));
	resolved->frame_count = resolved->kernel_frame_count + count;
	if (count < python->woven.len)
		resolved->end = END_DEPTH_LIMIT;
}

static bool is_in_evaluator(const struct python_build *build,
			    const struct resolved_sample *resolved)
{
	for (size_t i = resolved->kernel_frame_count; i < resolved->frame_count; i++)
		if (python_build_role(build, &resolved->frames[i]) >= PYTHON_HANDLER)
			return true;
	return false;
}

static bool put_sleepers_frames(struct runtime_process *process,
				const struct runtime_sample *sample)
{
	const struct user_state *user = &sample->sample->user;
	struct stack_copy stack = { sample->sample->user_sp, user->stack, user->stack_size,
				    sizeof(uint64_t) };
	/* The copy goes on into whatever lies above the stack. */
	const struct unwind_result *unwound = &sample->resolved->unwound;
	if (unwound->end == END_COMPLETE && sample->stack_pointers && unwound->count)
		stack.size = MIN(stack.size,
				 sample->stack_pointers[unwound->count - 1] - stack.runtime_addr);
	struct python_reading *reading = &python_of(process->runtime)->reading;
	if (!python_read_sleeper(reading, process->memory, build_of(process)->layout, &stack))
		return false;
	reading->walk.header.addr = process->process->serial;
	put_frames(process, sample, reading->walk.header, reading->walk.entries);
	return true;
}

static void rewrite(struct runtime_process *process, const struct runtime_sample *sample)
{
	const struct interpreter *interpreter = process->state;
	struct runtime *runtime = process->runtime;
	const struct known_build *known = find_build(runtime, interpreter->binary);
	if (known->obstacle) {
		notes_add(runtime->binaries->notes, NOTE_RUNTIME, NO_ID,
			  "use a usual 64-bit build of Python 3.9 to 3.14, or -X perf from 3.12 on",
			  "Python's own frames are missing, since %s is %s",
			  text_basename(interpreter->binary->info.path), known->obstacle);
		return;
	}
	if (interpreter->announced_ns)
		*runtime->scripts_unix_ns =
			MIN(*runtime->scripts_unix_ns, interpreter->scripts_unix_ns);
	if (interpreter->frames)
		put_frames(process, sample, interpreter->frames->header,
			   interpreter->frames->bytes);
	else if (sample->sample->is_asleep)
		process->is_bare = is_in_evaluator(&known->build, sample->resolved) &&
				   !put_sleepers_frames(process, sample);
	else if (sample->takes_bpf)
		process->is_bare = is_in_evaluator(&known->build, sample->resolved);
	else if (sample->is_on_cpu)
		notes_add(runtime->binaries->notes, NOTE_RUNTIME, NO_ID,
			  "start Python 3.12 or later with -X perf",
			  "tracepoints and probes have no Python frames");
	if (sample->takes_bpf)
		steer(process, sample);
	process->is_bare &= runtime->steering->state != BPF_UNAVAILABLE;
}

const struct runtime_class python_runtime = {
	.title = "Python",
	.kind = OBJECT_PYTHON,
	.choice = RUNTIME_PYTHON,
	.symbol = PYTHON_EVALUATOR,
	.bare_cause = "they were taken before krec had noticed the interpreter, or under overload",
	.bare_remedy = "record for longer, or attach with -p once it has started",
	.unknown_cause = "its code was freed before it was read, or its page was not present",
	.open = open_process,
	.close = close_process,
	.rewrite = rewrite,
	.begin = begin,
	.prepare = prepare,
	.forget = forget,
};
