#include "tests/unit/synthetic.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/facts.h"
#include "tests/unit/unit.h"

#include <stdio.h>

enum {
	FUNCTION_SIZE = 0x1000
};

static uint32_t last_input(const struct profile *profile)
{
	return (uint32_t)profile->inputs.len - 1;
}

struct profile *synthetic_create(void)
{
	struct profile *profile = profile_create();
	synthetic_add_input(profile, "box");
	synthetic_add_event(profile, "cpu-clock", UNIT_CPU_NS);
	return profile;
}

void synthetic_add_input(struct profile *profile, const char *host)
{
	vec_push(&profile->inputs,
		 (struct profile_input){ .path = strpool_add(&profile->strings, "test.krec"),
					 .host = strpool_add(&profile->strings, host),
					 .format_version = 1,
					 .finished = true,
					 .start_ns = 1000 * NS_PER_S,
					 .end_ns = 1000 * NS_PER_S,
					 .first_sample = profile->samples.len });
	profile_set_fact(profile, last_input(profile), FACT_HOST, host);
	profile_set_fact(profile, last_input(profile), FACT_ARCH, "x86_64");
	profile_set_fact(profile, last_input(profile), FACT_KERNEL, "6.1.0");
}

uint32_t synthetic_add_event(struct profile *profile, const char *name, enum event_unit unit)
{
	vec_push(&profile->events,
		 (struct profile_event){ strpool_add(&profile->strings, name), unit, 1000, 0 });
	return (uint32_t)profile->events.len - 1;
}

uint32_t synthetic_thread(struct profile *profile, const char *comm, uint32_t pid, uint32_t tid)
{
	struct profile_thread fresh = { .kind = pid ? THREAD_TASK : THREAD_IDLE,
					.input = last_input(profile),
					.process = (uint32_t)profile->processes.len,
					.pid = pid,
					.tid = tid,
					.comm = strpool_add(&profile->strings, comm) };
	vec_for_each(thread, &profile->threads) {
		if (thread->input != fresh.input || thread->pid != pid)
			continue;
		if (thread->tid == tid && thread->comm == fresh.comm)
			return (uint32_t)(thread - profile->threads.data);
		fresh.process = thread->process;
	}
	if (fresh.process == profile->processes.len)
		vec_push(&profile->processes,
			 (struct profile_process){ .input = fresh.input, .pid = pid });
	vec_push(&profile->threads, fresh);
	return (uint32_t)profile->threads.len - 1;
}

static uint32_t find_object(struct profile *profile, const char *name)
{
	const str_id id = strpool_add(&profile->strings, name);
	vec_for_each(object, &profile->objects)
		if (object->name == id && object->input == last_input(profile))
			return (uint32_t)(object - profile->objects.data);
	const enum object_kind kind = strcmp(name, "[kernel]") == 0 ? OBJECT_KERNEL
				      : strcmp(name, "[bpf]") == 0  ? OBJECT_BPF
				      : strcmp(name, "[jit]") == 0  ? OBJECT_JIT
				      : name[0] == '['		    ? OBJECT_MODULE
								    : OBJECT_BINARY;
	AUTO_FREE char *path = xasprintf("%s%s", kind == OBJECT_BINARY ? "/usr/bin/" : "", name);
	vec_push(&profile->objects,
		 (struct profile_object){ .kind = kind,
					  .arch = ARCH_X86_64,
					  .input = last_input(profile),
					  .name = id,
					  .path = strpool_add(&profile->strings, path) });
	return (uint32_t)profile->objects.len - 1;
}

static uint32_t add_function(struct profile *profile, uint32_t object, const char *name)
{
	const str_id id = strpool_add(&profile->strings, name);
	return profile_add_function(
		profile,
		(struct profile_function){ .object = object,
					   .name = id,
					   .raw_name = id,
					   .start = (profile->functions.len + 1) * FUNCTION_SIZE,
					   .size = FUNCTION_SIZE,
					   .jit_symbol = NO_ID });
}

static uint32_t find_function(struct profile *profile, uint32_t object, const char *name)
{
	const str_id id = strpool_add(&profile->strings, name);
	vec_for_each(function, &profile->functions)
		if (function->object == object && function->name == id)
			return (uint32_t)(function - profile->functions.data);
	return add_function(profile, object, name);
}

/* `chain` has its functions outermost first, with '>' between. */
static void add_lines(struct profile *profile, struct profile_frame *frame, char *chain,
		      uint32_t line)
{
	frame->first_line = (uint32_t)profile->lines.len;
	for (char *end = chain; end; frame->line_count++) {
		end = strrchr(chain, '>');
		const char *name = end ? end + 1 : chain;
		AUTO_FREE char *file = xasprintf("%s.c", name);
		vec_push(&profile->lines,
			 (struct profile_line){ strpool_add(&profile->strings, name),
						strpool_add(&profile->strings, file), line });
		if (end)
			*end = '\0';
	}
}

static bool same_frame(const struct profile *profile, const struct profile_frame *a,
		       const struct profile_frame *b)
{
	return a->function == b->function && a->addr == b->addr && a->line_count == b->line_count &&
	       (!a->line_count ||
		memcmp(&profile->lines.data[a->first_line], &profile->lines.data[b->first_line],
		       a->line_count * sizeof(struct profile_line)) == 0);
}

uint32_t synthetic_frame(struct profile *profile, const char *text)
{
	AUTO_FREE char *copy = xstrdup(text);
	char *name = copy;
	const char *object = strchr(name, '!') ? strsep(&name, "!") : "app";
	char *plus = strchr(name, '+');
	const uint32_t offset = plus ? (uint32_t)strtoul(plus + 1, NULL, 0) : 0;
	if (plus)
		*plus = '\0';
	struct profile_frame fresh = { 0 };
	if (strchr(name, '>'))
		add_lines(profile, &fresh, name, offset + 1);
	fresh.function = find_function(profile, find_object(profile, object), name);
	fresh.addr = profile->functions.data[fresh.function].start + offset;
	vec_for_each(frame, &profile->frames)
		if (same_frame(profile, frame, &fresh))
			return (uint32_t)(frame - profile->frames.data);
	vec_push(&profile->frames, fresh);
	return (uint32_t)profile->frames.len - 1;
}

uint32_t synthetic_stack(struct profile *profile, const char *text)
{
	uint32_t stack = text[0] == ';' ? END_NO_RULE : END_COMPLETE;
	AUTO_FREE char *copy = xstrdup(text + (text[0] == ';'));
	for (char *rest = copy; rest;)
		stack = profile_intern_stack(profile, stack,
					     synthetic_frame(profile, strsep(&rest, ";")));
	return stack;
}

void synthetic_add_samples(struct profile *profile, struct synthetic_sample sample, size_t count)
{
	struct profile_samples *samples = &profile->samples;
	struct profile_input *input = &profile->inputs.data[last_input(profile)];
	profile_reserve_samples(profile, samples->len + count);
	for (; count--; samples->len++) {
		input->end_ns = input->start_ns + input->sample_count++ * NS_PER_MS;
		samples->time_ns[samples->len] = input->end_ns;
		samples->period[samples->len] = sample.period ?: NS_PER_MS;
		samples->thread[samples->len] = sample.thread;
		samples->stack[samples->len] = sample.stack;
		samples->cpu[samples->len] = sample.cpu;
		samples->event[samples->len] = sample.event;
	}
}

void synthetic_add(struct profile *profile, const char *stack, size_t count)
{
	const uint32_t thread = synthetic_thread(profile, "app", 100, 100);
	synthetic_add_samples(profile,
			      (struct synthetic_sample){ .thread = thread,
							 .stack = synthetic_stack(profile, stack) },
			      count);
}

enum {
	RANDOM_THREADS = 16,
	RANDOM_CPUS = 4,
	RANDOM_MAX_DEPTH = 60,
	FRAMES_PER_FUNCTION = 4,
};

static void add_random_frames(struct profile *profile, size_t functions)
{
	static const char *const objects[] = { "app", "libc.so.6", "[kernel]", "[xfs]", "[jit]" };
	for (size_t i = 0; i < functions; i++) {
		char name[32];
		snprintf(name, sizeof(name), "function_%zu", i);
		const uint32_t function = add_function(
			profile, find_object(profile, objects[i % ARRAY_SIZE(objects)]), name);
		for (uint32_t site = 0; site < FRAMES_PER_FUNCTION; site++) {
			struct profile_frame frame = {
				.addr = profile->functions.data[function].start + 8 * site,
				.function = function
			};
			AUTO_FREE char *chain = xasprintf("%s>inlined_%zu", name, i % 7);
			if (site == 0 && i % 3 == 0)
				add_lines(profile, &frame, chain, 1);
			vec_push(&profile->frames, frame);
		}
	}
}

struct profile *synthetic_random(uint64_t seed, size_t functions, size_t samples)
{
	struct profile *profile = synthetic_create();
	for (uint32_t i = 0; i < RANDOM_THREADS; i++)
		synthetic_thread(profile,
				 i ? (const char *[]){ "app", "worker", "db" }[i % 3] : "swapper",
				 i ? 100 + i / 4 * 4 : 0, i ? 100 + i : 0);
	add_random_frames(profile, functions);
	for (size_t i = 0; i < samples; i++) {
		/* Branch off an earlier stack, or now and then start a new one. */
		uint32_t stack = unit_random(&seed) % 16 ? END_COMPLETE : END_NO_RULE;
		if (i && unit_random(&seed) % 256)
			stack = profile->samples.stack[i - 1 - unit_random(&seed) % i];
		for (uint64_t up = unit_random(&seed) % 4; up && !profile_stack_is_root(stack);
		     up--)
			stack = profile->stacks.data[stack].parent;
		for (uint64_t down = unit_random(&seed) % 7;
		     (down || profile_stack_is_root(stack)) &&
		     profile->stacks.data[stack].depth<RANDOM_MAX_DEPTH; down -= down> 0) {
			const uint64_t skewed =
				unit_random(&seed) % (1 + unit_random(&seed) % profile->frames.len);
			stack = profile_intern_stack(profile, stack, (uint32_t)skewed);
		}
		const uint64_t dice = unit_random(&seed);
		synthetic_add_samples(profile,
				      (struct synthetic_sample){
					      .thread = dice % RANDOM_THREADS,
					      .stack = stack,
					      .cpu = (dice >> 8) % RANDOM_CPUS,
					      .period = NS_PER_MS / 2 + (dice >> 16) % NS_PER_MS },
				      1);
	}
	return profile;
}
