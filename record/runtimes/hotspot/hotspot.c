/*
 * HotSpot. Its frames are in the copy of the stack, and what they mean stays in its memory for long
 * enough. So it needs nothing at the moment of the sample.
 */
#include "libcommon/base/clock.h"
#include "record/host/machine.h"
#include "record/host/remedy.h"
#include "record/runtimes/hotspot/jvm.h"
#include "record/runtimes/runtime.h"

#define MEMBERS_TABLE "gHotSpotVMStructs"
/* For so long after its start or an unloading, new code is likely to vanish soon. */
#define YOUNG_NS (3 * NS_PER_S)

enum {
	/* A method's code is stored once it has this many samples, and one in so many of all. */
	HOT_SAMPLES = 4,
	HOT_SHARE = 1000,
};

struct hotspot {
	struct jvm jvm;
	struct runtime_process *process;
	uint64_t structs_addr, types_addr;
	enum hotspot_readiness readiness;
	uint64_t tried_ns;
	uint64_t leaf_samples;
	size_t charged_size;
	uint32_t routines_serial;
	u64_vec addrs;
	/* For the work in hand. */
	uint64_t sample_ns, epoch_ns;
	struct jvm_walk walk;
	struct raw_frame *frames, *frames_end;
	uint32_t hot_blob;
};

static bool open_process(struct runtime_process *process, const struct runtime_binary *binary)
{
	const struct symbol *structs = runtime_find_symbol(binary->object, MEMBERS_TABLE);
	const struct symbol *types = runtime_find_symbol(binary->object, "gHotSpotVMTypes");
	if (!structs || !types || binary->object->info.arch != arch_of_host())
		return false;
	struct hotspot *hotspot = process->state = xcalloc(1, sizeof(*hotspot));
	hotspot->process = process;
	hotspot->jvm.layout.memory = process->memory;
	hotspot->jvm.abi = abi_find(arch_of_host());
	/* At its start, it had unloaded nothing. */
	hotspot->jvm.epoch_ns = process->process->start_ns;
	hotspot->structs_addr = structs->start + binary->bias;
	hotspot->types_addr = types->start + binary->bias;
	return true;
}

static void close_process(struct runtime_process *process)
{
	struct hotspot *hotspot = process->state;
	jvm_forget(&hotspot->jvm);
	vec_deinit(&hotspot->addrs);
	free(hotspot);
}

static void read_layout(void *context)
{
	struct hotspot *hotspot = context;
	hotspot->readiness = hotspot_layout_read(&hotspot->jvm.layout, hotspot->structs_addr,
						 hotspot->types_addr);
}

static void note_obstacle(const struct hotspot *hotspot)
{
	const struct runtime_process *process = hotspot->process;
	struct notes *notes = process->runtime->binaries->notes;
	if (hotspot->readiness == HOTSPOT_UNSUPPORTED)
		notes_add(notes, NOTE_RUNTIME, NO_ID, "krec knows HotSpot 11, 17, 21 and 25",
			  "Java's frames need a perf map in a JVM of this version");
	else if (hotspot->readiness == HOTSPOT_READY && !hotspot->jvm.layout.unload_counter)
		notes_add(notes, NOTE_DETAIL, NO_ID, "start it without -XX:-UsePerfData",
			  "a JVM does not count unloaded classes, so the last samples of such a "
			  "class can get the name of the next");
	else if (process_memory_was_refused(process->memory) && process->process->live_threads)
		notes_add(notes, NOTE_RUNTIME, NO_ID, remedy_for_refusal(CAP_SYS_PTRACE),
			  "Java's frames need a perf map where krec cannot read the JVM's memory");
}

static bool begin_at(struct runtime_process *process, uint64_t time_ns)
{
	struct hotspot *hotspot = process->state;
	hotspot->sample_ns = time_ns;
	hotspot->epoch_ns = process_memory_renew(process->memory, hotspot->sample_ns);
	if (UNLIKELY(hotspot->readiness == HOTSPOT_STARTING &&
		     hotspot->tried_ns != hotspot->epoch_ns)) {
		hotspot->tried_ns = process->runtime->learned_ns = hotspot->epoch_ns;
		process_memory_run(process->memory, read_layout, hotspot);
		if (process_memory_is_closed(process->memory))
			process->runtime->learned_ns = 0;
		note_obstacle(hotspot);
	}
	if (UNLIKELY(hotspot->routines_serial != process->runtime->object->serial)) {
		jvm_forget(&hotspot->jvm);
		hotspot->jvm.routines = runtime_routines(process->runtime);
		hotspot->routines_serial = process->runtime->object->serial;
		hotspot->charged_size = 0;
	}
	return hotspot->readiness == HOTSPOT_READY;
}

static bool begin(struct runtime_process *process, const struct runtime_sample *sample)
{
	return begin_at(process, sample->sample->origin.time_ns);
}

static void read_counters(void *context)
{
	struct hotspot *hotspot = context;
	jvm_begin_sample(&hotspot->jvm, hotspot->sample_ns, hotspot->epoch_ns);
}

/* So that the first samples can be told from those of classes that are unloaded after them. */
static void prepare(struct runtime *runtime, struct runtime_process *process, struct task *task)
{
	(void)runtime;
	if (process && !task->process->start_ns &&
	    !((struct hotspot *)process->state)->jvm.epoch_ns &&
	    begin_at(process, machine_now_ns()))
		process_memory_run(process->memory, read_counters, process->state);
}

static bool claim(struct runtime_process *process, uint64_t runtime_addr, struct mapping *mapping)
{
	const struct hotspot *hotspot = process->state;
	const struct code_heap *heap = hotspot_find_heap(&hotspot->jvm.layout, runtime_addr);
	if (!heap)
		return false;
	mapping->offset = mapping->start = MAX(mapping->start, heap->start);
	mapping->end = MIN(mapping->end, heap->end);
	return true;
}

static void walk_frames(void *context)
{
	struct hotspot *hotspot = context;
	read_counters(hotspot);
	jvm_walk(&hotspot->walk);
}

static void store_hot_code(void *context)
{
	struct hotspot *hotspot = context;
	jvm_store_code(&hotspot->jvm, &hotspot->jvm.blobs.data[hotspot->hot_blob]);
}

static void count_leaf(struct hotspot *hotspot, uint64_t pc, uint64_t addr)
{
	struct jvm *jvm = &hotspot->jvm;
	const uint32_t index = hashmap_get(&jvm->site_by_key, pc << 1);
	if (index == NO_ID || jvm->sites.data[index].addr != addr ||
	    !hotspot->process->runtime->embeds_code)
		return;
	struct code_blob *blob = &jvm->blobs.data[hotspot->hot_blob = jvm->sites.data[index].blob];
	hotspot->leaf_samples++;
	if (!blob->is_method || blob->leaf_samples == NO_ID ||
	    ++blob->leaf_samples < MAX(HOT_SAMPLES, hotspot->leaf_samples / HOT_SHARE))
		return;
	blob->leaf_samples = NO_ID;
	process_memory_run(jvm->layout.memory, store_hot_code, hotspot);
}

static enum stack_end cross(struct runtime_process *process, const struct stack_copy *stack,
			    struct registers *registers, bool is_return,
			    struct unwind_result *result)
{
	struct hotspot *hotspot = process->state;
	const uint64_t pc = registers->pc;
	hotspot->addrs.len = 0;
	hotspot->walk = (struct jvm_walk){ &hotspot->jvm, stack, registers, is_return,
					   .addrs = &hotspot->addrs };
	process_memory_run(process->memory, walk_frames, hotspot);
	if (!is_return && hotspot->addrs.len)
		count_leaf(hotspot, pc, hotspot->addrs.data[0]);
	vec_for_each(addr, &hotspot->addrs) {
		if (result->count == result->max)
			return END_DEPTH_LIMIT;
		result->frames[result->count++] =
			*addr ? runtime_frame(process->runtime, *addr, is_return)
			      : runtime_unknown_frame(process, is_return);
		is_return = true;
	}
	return hotspot->walk.end;
}

/* For the frames that no walk has passed: a lone leaf, or those of a chain of frame pointers. */
static void name_frames(void *context)
{
	struct hotspot *hotspot = context;
	struct runtime_process *process = hotspot->process;
	for (; hotspot->frames < hotspot->frames_end; hotspot->frames++) {
		struct raw_frame *frame = hotspot->frames;
		if (LIKELY(frame->object != process->process->jit_tag) ||
		    !hotspot_find_heap(&hotspot->jvm.layout, frame->offset - frame->is_return))
			continue;
		read_counters(hotspot);
		const struct code_site *site =
			jvm_find_site(&hotspot->jvm, frame->offset, frame->is_return);
		*frame = site ? runtime_frame(process->runtime, site->addr, frame->is_return)
			      : runtime_unknown_frame(process, frame->is_return);
	}
}

static void rewrite(struct runtime_process *process, const struct runtime_sample *sample)
{
	struct hotspot *hotspot = process->state;
	struct runtime *runtime = process->runtime;
	const struct resolved_sample *resolved = sample->resolved;
	if (hotspot->readiness != HOTSPOT_READY)
		return;
	hotspot->frames = resolved->frames + resolved->kernel_frame_count;
	hotspot->frames_end = resolved->frames + resolved->frame_count;
	const struct raw_frame leaf = *hotspot->frames;
	process_memory_run(process->memory, name_frames, hotspot);
	if (leaf.object == process->process->jit_tag)
		count_leaf(hotspot, leaf.offset,
			   resolved->frames[resolved->kernel_frame_count].offset);
	const size_t size = jvm_memory(&hotspot->jvm);
	if (size == hotspot->charged_size)
		return;
	runtime->memory_size += size - hotspot->charged_size;
	if (hotspot->epoch_ns - process->process->start_ns < YOUNG_NS ||
	    hotspot->epoch_ns < hotspot->jvm.unloaded_ns + YOUNG_NS)
		runtime->learned_ns = hotspot->epoch_ns;
	hotspot->charged_size = size;
	if (sample->method.user_frames == USER_FRAMES_CHAIN)
		notes_add(runtime->binaries->notes, NOTE_RUNTIME, NO_ID, "record with -g",
			  "by frame pointer, Java stacks need -XX:+PreserveFramePointer, and do "
			  "not name "
			  "interpreted methods");
}

const struct runtime_class hotspot_runtime = {
	.title = "Java",
	.kind = OBJECT_JVM,
	.choice = RUNTIME_JVM,
	.symbol = MEMBERS_TABLE,
	.unknown_cause =
		"its code was unloaded or its process ended before it was read, or it is a "
		"virtual thread's and was on the heap",
	.open = open_process,
	.close = close_process,
	.rewrite = rewrite,
	.begin = begin,
	.prepare = prepare,
	.claim = claim,
	.cross = cross,
};
