#include "record/runtimes/runtimes.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"
#include "record/host/machine.h"
#include "record/host/proc.h"

#define ROUTINES_BUDGET (64 * MIB)
#define REST_AFTER_NS (5 * NS_PER_S)
#define HURRY_NS NS_PER_S

enum {
	START_SAMPLES = 30 /* that any short run can lack */
};

static const struct runtime_class *const classes[RUNTIME_COUNT] = {
	&hotspot_runtime,
	&python_runtime,
};

/* What a process's runtime_tag can be beside an index, and beside NO_ID for "not looked at". */
#define TAG_NONE (NO_ID - 1)
#define TAG_UNLESS_IN_PROGRAM (NO_ID - 2) /* none, by the names of its files */

/* A process that has a runtime. */
struct host_process {
	struct process *process;
	struct process_memory *memory;
	struct runtime_process guests[RUNTIME_COUNT]; /* `runtime` is NULL for those it lacks */
	struct runtime_process *claimant;
	uint32_t tried;	 /* a bit for each class, as has the next */
	uint32_t active; /* in the sample in hand */
};

#define for_each_class(i) for (size_t i = 0; i < RUNTIME_COUNT; i++)

void runtimes_init(struct runtimes *runtimes, const struct runtimes_input *input)
{
	*runtimes = (struct runtimes){ .input = *input,
				       .choices = input->settings->capture.runtimes,
				       .scripts_unix_ns = UINT64_MAX };
	for_each_class(i) runtimes->all[i] =
		(struct runtime){ classes[i], input->binaries, &runtimes->input.steering,
				  .embeds_code = input->settings->capture.embed == EMBED_CODE,
				  .scripts_unix_ns = &runtimes->scripts_unix_ns };
}

static void destroy_host(struct host_process *host)
{
	if (!host)
		return;
	for_each_class(i) if (host->guests[i].runtime) classes[i]->close(&host->guests[i]);
	process_memory_destroy(host->memory);
	free(host);
}

static void forget_routines(struct runtime *runtime)
{
	if (runtime->object && runtime->class->forget)
		runtime->class->forget(runtime);
	runtime->memory_size = 0;
}

static void add_routines(struct runtime *runtime)
{
	const struct object_info info = { runtime->class->kind, arch_of_host(), .path = "" };
	runtime->object = objects_add(runtime->binaries->objects, &info);
	runtime->object->routines = xcalloc(1, sizeof(struct routines));
}

void runtimes_deinit(struct runtimes *runtimes)
{
	vec_for_each(host, &runtimes->hosts)
		destroy_host(*host);
	for_each_class(i) forget_routines(&runtimes->all[i]);
	vec_deinit(&runtimes->hosts);
	hashmap_deinit(&runtimes->classes_by_serial);
	steering_deinit(&runtimes->input.steering);
	free(TAKE(runtimes->stack_pointers));
}

/* A child starts with its parent's tag. */
static struct host_process *find_host(const struct runtimes *runtimes,
				      const struct process *process)
{
	struct host_process *host = process->runtime_tag < runtimes->hosts.len
					    ? runtimes->hosts.data[process->runtime_tag]
					    : NULL;
	return host && host->process == process ? host : NULL;
}

static struct host_process *get_host(struct runtimes *runtimes, struct process *process)
{
	struct host_process *host = find_host(runtimes, process);
	if (host)
		return host;
	host = xcalloc(1, sizeof(*host));
	host->process = process;
	host->memory = process_memory_create(runtimes->input.binaries->guard, process->pid);
	size_t slot = 0;
	while (slot < runtimes->hosts.len && runtimes->hosts.data[slot])
		slot++;
	vec_resize(&runtimes->hosts, MAX(runtimes->hosts.len, slot + 1));
	process->runtime_tag = (uint32_t)slot;
	return runtimes->hosts.data[slot] = host;
}

/* A bit for each chosen class whose binaries are called like this. */
static uint32_t classes_by_name(const struct runtimes *runtimes, const char *path)
{
	uint32_t found = 0;
	for_each_class(i) if (runtimes->choices & classes[i]->choice &&
			      text_starts_with_any(text_basename(path),
						   object_traits[classes[i]->kind].binaries))
		found |= 1U << i;
	return found;
}

static uint32_t classes_by_symbol(struct runtimes *runtimes, struct object *object)
{
	uint32_t found = hashmap_get(&runtimes->classes_by_serial, object->serial);
	if (found != NO_ID)
		return found;
	found = 0;
	for_each_class(i) if (runtimes->choices & classes[i]->choice && object->binary &&
			      runtime_find_symbol(object, classes[i]->symbol)) found |= 1U << i;
	hashmap_put(&runtimes->classes_by_serial, object->serial, found);
	return found;
}

static void examine_binary(struct runtimes *runtimes, struct process *process,
			   struct mapping mapping)
{
	struct object *object =
		binary_cache_resolve(runtimes->input.binaries, process->pid, &mapping);
	const uint32_t found = object ? classes_by_symbol(runtimes, object) : 0;
	uint64_t elf_vaddr;
	if (!found || !segments_to_mapped_vaddr(object->info.segments, object->info.segment_count,
						mapping.offset, &elf_vaddr))
		return;
	struct host_process *host = get_host(runtimes, process);
	for_each_class(i)
	{
		if (!(found & ~host->tried & 1U << i))
			continue;
		host->tried |= 1U << i;
		if (!runtimes->all[i].object)
			add_routines(&runtimes->all[i]);
		struct runtime_process *guest = &host->guests[i];
		*guest = (struct runtime_process){ &runtimes->all[i], process,
						   .memory = host->memory };
		if (!classes[i]->open(
			    guest, &(struct runtime_binary){ object, mapping.start - elf_vaddr }))
			guest->runtime = NULL;
	}
}

static const struct mapped_file *file_of(const struct runtimes *runtimes,
					 const struct mapping *mapping)
{
	return mapping->object == MAPPING_ANONYMOUS || mapping->start == mapping->end
		       ? NULL
		       : &runtimes->input.binaries->files.data[mapping->object];
}

static void examine_names(struct runtimes *runtimes, struct process *process)
{
	if (!find_host(runtimes, process))
		process->runtime_tag = TAG_UNLESS_IN_PROGRAM;
	vec_for_each(mapping, &process->maps->space.mappings) {
		const struct mapped_file *file = file_of(runtimes, mapping);
		if (file && classes_by_name(runtimes, file->mmap.path))
			examine_binary(runtimes, process, *mapping);
	}
}

/* A program can have a runtime linked in. Its symbols tell, once a frame has needed it anyway. */
static void examine_program(struct runtimes *runtimes, struct process *process)
{
	const struct mapped_file *file = file_of(runtimes, &process->maps->program);
	if (!file || !file->object)
		return;
	process->runtime_tag = TAG_NONE;
	examine_binary(runtimes, process, process->maps->program);
}

static void prepare(struct runtimes *runtimes, struct task *task)
{
	struct host_process *host = find_host(runtimes, task->process);
	for_each_class(i) if (host && host->guests[i].runtime && classes[i]->prepare) classes[i]
		->prepare(&runtimes->all[i], &host->guests[i], task);
}

static bool has_runtime_by_name(const struct runtimes *runtimes, const struct process *process)
{
	vec_for_each(mapping, &process->maps->space.mappings)
		if (file_of(runtimes, mapping) &&
		    classes_by_name(runtimes, file_of(runtimes, mapping)->mmap.path))
			return true;
	return false;
}

/* On whole CPUs, most interpreters are daemons that sleep throughout. */
static bool is_expected_to_run(const struct runtimes *runtimes, const struct task *task)
{
	struct proc_status status;
	return !runtimes->input.steering.table->target->cpu_wide ||
	       runtimes->input.settings->sampling.off_cpu ||
	       (proc_read_status(task->tid, &status) && status.state == 'R');
}

void runtimes_start(struct runtimes *runtimes, bool (*is_sampled)(void *, const struct task *),
		    void *context)
{
	const struct runtimes_input *input = &runtimes->input;
	const uint32_t command_pid = input->steering.table->target->command_pid;
	const uint32_t expected =
		command_pid ? classes_by_name(runtimes, input->settings->command[0]) : 0;
	for_each_class(i) if (expected & 1U << i && classes[i]->prepare) classes[i]->prepare(
		&runtimes->all[i], NULL, tasks_find(input->tasks, command_pid));
	vec_for_each(place, &input->tasks->tasks) {
		struct task *task = *place;
		if (task->process->runtime_tag == NO_ID &&
		    !has_runtime_by_name(runtimes, task->process))
			task->process->runtime_tag = TAG_UNLESS_IN_PROGRAM;
		if (task->process->runtime_tag == TAG_UNLESS_IN_PROGRAM ||
		    !is_sampled(context, task) || !is_expected_to_run(runtimes, task))
			continue;
		if (task->process->runtime_tag == NO_ID)
			examine_names(runtimes, task->process);
		prepare(runtimes, task);
	}
	steering_update(&runtimes->input.steering);
}

bool runtimes_know_name(const struct runtimes *runtimes, const char *path)
{
	return classes_by_name(runtimes, path);
}

void runtimes_see_mapping(struct runtimes *runtimes, const struct perf_mmap *mmap, bool is_sampled)
{
	struct task *task = tasks_find(runtimes->input.tasks, mmap->tid);
	if (!task)
		return;
	if (!is_sampled && !find_host(runtimes, task->process)) {
		task->process->runtime_tag = NO_ID;
		return;
	}
	examine_names(runtimes, task->process);
	prepare(runtimes, task);
	steering_update(&runtimes->input.steering);
}

void runtimes_begin(struct runtimes *runtimes, struct process *process,
		    struct runtime_sample *sample, struct resolver *resolver)
{
	runtimes->current = NULL;
	resolver->stack_pointers = NULL;
	if (LIKELY(!process || process->runtime_tag == TAG_NONE || !runtimes->choices))
		return;
	if (process->runtime_tag == TAG_UNLESS_IN_PROGRAM)
		examine_program(runtimes, process);
	else if (!find_host(runtimes, process))
		examine_names(runtimes, process);
	struct host_process *host = find_host(runtimes, process);
	if (!host || sample->sample->origin.time_ns < process->maps_read_ns)
		return;
	process_memory_renew(host->memory, sample->sample->origin.time_ns);
	host->active = 0;
	for_each_class(i)
	{
		struct runtime_process *guest = &host->guests[i];
		guest->is_bare = guest->has_unknown_frame = false;
		if (guest->runtime && classes[i]->begin(guest, sample))
			host->active |= 1U << i;
	}
	runtimes->current = host;
	if (!host->active)
		return;
	/* krep could not put these frames in. */
	if (sample->method.user_frames == USER_FRAMES_RAW)
		sample->method.user_frames = USER_FRAMES_UNWOUND;
	if (!runtimes->stack_pointers)
		runtimes->stack_pointers = xcalloc(STACK_MAX_DEPTH, sizeof(uint64_t));
	resolver->stack_pointers = runtimes->stack_pointers;
}

void runtimes_rewrite(struct runtimes *runtimes, struct runtime_sample *sample,
		      struct resolved_sample *resolved)
{
	struct host_process *host = TAKE(runtimes->current);
	steering_see(&runtimes->input.steering, sample->sample->origin.cpu, resolved);
	if (LIKELY(!host))
		return;
	sample->resolved = resolved;
	sample->stack_pointers = resolved->unwound.stack_pointers;
	for_each_class(i)
	{
		struct runtime_process *guest = &host->guests[i];
		struct runtime *runtime = guest->runtime;
		if (!runtime ||
		    (resolved->frame_count == resolved->kernel_frame_count && !resolved->is_raw))
			continue;
		classes[i]->rewrite(guest, sample);
		runtime->object->used_ns = sample->sample->origin.time_ns;
		runtime->samples++;
		runtime->bare_samples += guest->is_bare;
		runtime->unknown_samples += guest->has_unknown_frame;
	}
}

bool runtimes_claim(struct runtimes *runtimes, uint64_t runtime_addr, struct unwind_region *region)
{
	struct host_process *host = runtimes->current;
	for_each_class(i)
	{
		if (host && host->active & 1U << i && classes[i]->claim &&
		    classes[i]->claim(&host->guests[i], runtime_addr, &region->mapping)) {
			host->claimant = &host->guests[i];
			region->kind = classes[i]->kind;
			return true;
		}
	}
	return false;
}

enum stack_end runtimes_cross(struct runtimes *runtimes, const struct stack_copy *stack,
			      struct registers *registers, bool is_return,
			      struct unwind_result *result)
{
	struct runtime_process *guest = runtimes->current->claimant;
	return guest->runtime->class->cross(guest, stack, registers, is_return, result);
}

bool runtimes_are_hurried(const struct runtimes *runtimes, uint64_t now_ns)
{
	for_each_class(i) if (runtimes->all[i].learned_ns &&
			      runtimes->all[i].learned_ns + HURRY_NS > now_ns) return true;
	return false;
}

void runtimes_forget_process(struct runtimes *runtimes, const struct process *process)
{
	if (find_host(runtimes, process))
		destroy_host(TAKE(runtimes->hosts.data[process->runtime_tag]));
}

void runtimes_tidy(struct runtimes *runtimes, uint64_t now_ns)
{
	vec_for_each(host, &runtimes->hosts)
		if (*host)
			process_memory_rest((*host)->memory, now_ns - MIN(now_ns, REST_AFTER_NS));
	for_each_class(i)
	{
		struct runtime *runtime = &runtimes->all[i];
		if (!runtime->object ||
		    routines_memory(runtime_routines(runtime)) + runtime->memory_size <
			    ROUTINES_BUDGET)
			continue;
		forget_routines(runtime);
		runtime->object->in_use = false;
		add_routines(runtime);
	}
	if (runtimes->classes_by_serial.len > 4 * runtimes->input.binaries->objects->all.len)
		hashmap_clear(&runtimes->classes_by_serial);
}

/* A flight recorder's later dumps correct the note. */
static void note_count(const struct runtime *runtime, size_t *place, uint64_t count,
		       const char *lack, const char *cause, const char *remedy)
{
	struct notes *notes = runtime->binaries->notes;
	if (!count)
		return;
	const uint64_t tolerated =
		MAX(runtime->samples / 100, MIN(runtime->samples / 10, (uint64_t)START_SAMPLES));
	const char *topic = count > tolerated ? NOTE_RUNTIME : NOTE_DETAIL;
	AUTO_FREE char *text =
		xasprintf("%s of %s samples of %s processes have %s: %s", text_count(count).text,
			  text_count(runtime->samples).text, runtime->class->title, lack, cause);
	const size_t before = notes->notes.len;
	if (*place) {
		struct note *note = &notes->notes.data[*place - 1];
		note->topic = topic;
		free(note->cause);
		note->cause = TAKE(text);
	} else {
		notes_add(notes, topic, NO_ID, remedy ?: "", "%s", text);
		*place = notes->notes.len > before ? notes->notes.len : 0;
	}
}

void runtimes_note_counts(struct runtimes *runtimes)
{
	for_each_class(i)
	{
		const struct runtime *runtime = &runtimes->all[i];
		if (!runtime->samples)
			continue;
		note_count(runtime, &runtimes->note_places[i][0], runtime->bare_samples,
			   "only native frames", classes[i]->bare_cause, classes[i]->bare_remedy);
		note_count(runtime, &runtimes->note_places[i][1], runtime->unknown_samples,
			   "an [unknown] frame", classes[i]->unknown_cause, NULL);
	}
}
