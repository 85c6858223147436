/*
 * Writes a recording of COUNT samples to standard output. Whatever the count, they are drawn from
 * the same 20,000 stacks, so that two sizes differ in their samples alone.
 *   repeat_samples COUNT [NAMES]      with so many threads, each of its own name
 */
#include "format/writer.h"

#include <stdio.h>
#include <unistd.h>

enum {
	FUNCTIONS = 4000,
	STACKS = 20000,
	DEPTH = 12,
	THREADS = 16,
	FUNCTION_SIZE = 256
};

static uint32_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(*state >> 33);
}

static void define_stacks(struct writer *writer, uint64_t *seed, uint32_t *stacks)
{
	const uint32_t object = writer_put_object(
		writer, &(struct object_info){ .kind = OBJECT_KERNEL, .arch = ARCH_X86_64 });
	for (uint64_t i = 0; i < FUNCTIONS; i++) {
		char name[32];
		snprintf(name, sizeof(name), "function_%d", (int)i);
		writer_put_symbol(writer, object,
				  &(struct symbol){ .start = i * FUNCTION_SIZE,
						    .size = FUNCTION_SIZE,
						    .name = name });
	}
	struct raw_frame frames[DEPTH] = { 0 };
	for (size_t i = 0; i < STACKS; i++) {
		const size_t changed = i ? 1 + next_random(seed) % DEPTH : DEPTH;
		for (size_t depth = 0; depth < changed; depth++)
			frames[depth] = (struct raw_frame){
				next_random(seed) % FUNCTIONS * FUNCTION_SIZE + 8, object, depth > 0
			};
		stacks[i] = writer_intern_stack(writer, END_NO_USER, frames, DEPTH);
	}
}

int main(int argc, char **argv)
{
	const uint64_t count = argc >= 2 ? strtoull(argv[1], NULL, 10) : 0;
	struct writer *writer = writer_create(STDOUT_FILENO, WRITER_FAST);
	uint64_t seed = 1;
	static uint32_t stacks[STACKS];
	define_stacks(writer, &seed, stacks);
	const uint32_t event = writer_put_event(
		writer, &(struct record_event){ "cpu-clock", UNIT_CPU_NS, 25000, 0 });
	const uint32_t thread_count = argc == 3 ? (uint32_t)strtoul(argv[2], NULL, 10) : THREADS;
	AUTO_FREE uint32_t *threads = xcalloc(thread_count, sizeof(*threads));
	for (uint32_t i = 0; i < thread_count; i++) {
		AUTO_FREE char *name = xasprintf("worker%.0u", argc == 3 ? i : 0);
		const uint32_t process =
			writer_put_process(writer, &(struct record_process){ .pid = 100 + i });
		threads[i] = writer_put_thread(
			writer, &(struct record_thread){ THREAD_TASK, process, 100 + i, name, "" });
	}
	bool failed = !count;
	for (uint64_t i = 0; i < count && !failed; i++) {
		writer_put_sample(writer,
				  &(struct record_sample){
					  i * 20000 + next_random(&seed) % 1000, 40000, event,
					  threads[next_random(&seed) % MAX(thread_count, 1U)],
					  i % 2, stacks[next_random(&seed) % STACKS] });
		failed = i % 25000 == 0 && error_discard(writer_flush(writer));
	}
	failed |= error_discard(writer_finish(writer));
	writer_destroy(writer);
	return failed;
}
