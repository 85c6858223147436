/*
 * Writes so many minutes of a made-up busy machine to standard output, flushed as krec flushes.
 * Processes and stacks never stop being new. Half of minute N's samples are in minute_N.
 *   long-recording MINUTES
 */
#include "format/writer.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/facts.h"
#include "libcommon/base/hashmap.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	FLUSHES_EACH_MINUTE = 120,
	SAMPLES_EACH_FLUSH = 1000,
	SAMPLES_EACH_PROCESS = 10,
	FUNCTIONS = 200,
	MAX_MINUTES = 600,
	SIZE = 16,
};

static void check(struct error *error)
{
	if (!error)
		return;
	fprintf(stderr, "%s\n", error->message);
	exit(1);
}

static void put_head(struct writer *writer)
{
	writer_put_fact(writer, FACT_START_NS, "1");
	writer_put_event(writer, &(struct record_event){ "cpu-clock", UNIT_CPU_NS, 999 });
	writer_put_object(writer, &(struct object_info){ OBJECT_BINARY, ARCH_X86_64, "/busy" });
	for (uint64_t i = 0; i < FUNCTIONS + MAX_MINUTES; i++) {
		AUTO_FREE char *name = i < FUNCTIONS
					       ? xasprintf("f%d", (int)i)
					       : xasprintf("minute_%d", (int)(i - FUNCTIONS + 1));
		writer_put_symbol(writer, 0, &(struct symbol){ SIZE * i, SIZE, name });
	}
}

int main(int argc, char **argv)
{
	const uint64_t minutes = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
	const uint64_t each_minute = (uint64_t)FLUSHES_EACH_MINUTE * SAMPLES_EACH_FLUSH;
	if (!minutes || minutes > MAX_MINUTES)
		return 2;
	struct writer *writer = writer_create(STDOUT_FILENO, WRITER_FAST);
	put_head(writer);
	uint32_t thread = 0;
	for (uint64_t i = 0; i < minutes * each_minute; i++) {
		const uint32_t pid = 2 + (uint32_t)(i / SAMPLES_EACH_PROCESS);
		if (i % SAMPLES_EACH_PROCESS == 0) {
			const uint32_t process =
				writer_put_process(writer, &(struct record_process){ pid, 1 });
			thread = writer_put_thread(
				writer,
				&(struct record_thread){ THREAD_TASK, process, pid, "busy", "/" });
		}
		uint64_t dice = hashmap_hash_bytes(&i, sizeof(i), 0);
		struct raw_frame frames[4];
		for (size_t depth = 0; depth < ARRAY_SIZE(frames); depth++, dice /= FUNCTIONS)
			frames[depth] =
				(struct raw_frame){ SIZE * (dice % FUNCTIONS) + 1, 0, depth > 0 };
		if (i % 2)
			frames[0].offset = SIZE * (FUNCTIONS + i / each_minute);
		const uint32_t stack =
			writer_intern_stack(writer, END_COMPLETE, frames, ARRAY_SIZE(frames));
		writer_put_sample(writer, &(struct record_sample){ 1 + i * NS_PER_MS / 2, NS_PER_MS,
								   0, thread, i % 2, stack });
		if ((i + 1) % SAMPLES_EACH_FLUSH == 0)
			check(writer_flush(writer));
	}
	check(writer_finish(writer));
	writer_destroy(writer);
	return 0;
}
