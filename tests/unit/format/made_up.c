#include "tests/unit/format/made_up.h"

#include "libcommon/base/facts.h"
#include "libcommon/base/file.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	OBJECTS = 3,
	FUNCTIONS = 12,
};

#define KERNEL_BASE UINT64_C(0xffffffff81000000)

struct made_up made_up_start(void)
{
	const int fd = memfd_create("made-up", 0);
	ck_assert_int_ge(fd, 0);
	return (struct made_up){ fd, writer_create(fd, WRITER_FAST), { 0 } };
}

void made_up_finish(struct made_up *recording)
{
	assert_ok(writer_finish(recording->writer));
	writer_destroy(recording->writer);
	lseek(recording->fd, 0, SEEK_SET);
	assert_ok(file_read_fd(recording->fd, SIZE_MAX / 2, &recording->bytes));
	file_close(&recording->fd);
}

static uint64_t function_addr(uint32_t object, uint64_t index)
{
	return (object ? 0x1000 : KERNEL_BASE) + 64 * index;
}

static void put_object(struct writer *writer, uint32_t object)
{
	static const struct segment text = { 0, 0, 0x10000, true };
	const struct object_info kernel = { .kind = OBJECT_KERNEL,
					    .arch = ARCH_X86_64,
					    .runtime_addr = KERNEL_BASE,
					    .size = 0x10000 };
	const struct object_info binary = { .kind = OBJECT_BINARY,
					    .arch = ARCH_X86_64,
					    .path = object == 1 ? "/no/such/one" : "/no/such/two",
					    .segments = &text,
					    .segment_count = 1 };
	writer_put_object(writer, object ? &binary : &kernel);
	for (unsigned i = 0; i < FUNCTIONS; i++) {
		char name[32];
		snprintf(name, sizeof(name), "o%uf%u", object, i);
		writer_put_symbol(writer, object,
				  &(struct symbol){ function_addr(object, i), 64, name });
	}
	uint8_t nops[64];
	memset(nops, 0x90, sizeof(nops));
	writer_put_code(writer, object, ARCH_X86_64, function_addr(object, 0), nops, sizeof(nops));
}

static void put_extras(struct writer *writer)
{
	static const uint8_t bytes[] = { 0x90, 0x90, 0x66, 0x90 };
	const struct source_line line = { "", "one.c", 7 };
	writer_put_fact(writer, FACT_HOST, "made-up");
	writer_put_note(writer, &(struct record_note){ NOTE_BINARY, 1, "cause", "remedy" });
	writer_put_count(writer, COUNTER_LOST, 5, 3);
	writer_put_poke(writer, 0, &(struct text_poke){ 9, KERNEL_BASE, bytes, bytes + 2, 2 });
	writer_put_lines(writer, 1, &(struct record_lines){ function_addr(1, 0), 64, &line, 1 });
	writer_put_source(writer, "one.c", 7, "return 1;");
	writer_put_cfi(writer, 1, CFI_EH_FRAME, 0x8000, "\0\0\0", 4);
	writer_put_exit(writer, 0, 1);
}

static uint32_t random_stack(struct writer *writer, uint64_t *seed, uint32_t objects)
{
	struct raw_frame frames[6];
	const size_t depth = 1 + unit_random(seed) % ARRAY_SIZE(frames);
	for (size_t i = 0; i < depth; i++) {
		const uint32_t object = (uint32_t)(unit_random(seed) % objects);
		const uint64_t function =
			unit_random(seed) % (i + 1 == depth ? 1 : FUNCTIONS / (i + 1));
		frames[i] =
			(struct raw_frame){ function_addr(object, function) + 8, object, i > 0 };
	}
	return writer_intern_stack(writer, END_COMPLETE, frames, depth);
}

struct buffer made_up_profile(uint64_t seed, unsigned flushes, unsigned samples_per_flush)
{
	struct made_up recording = made_up_start();
	struct writer *writer = recording.writer;
	writer_put_event(writer, &(struct record_event){ "cpu-clock", UNIT_CPU_NS, 1000, 0 });
	uint64_t time_ns = 1000;
	for (uint32_t flush = 0; flush < flushes; flush++) {
		if (flush < OBJECTS)
			put_object(writer, flush);
		char comm[16];
		snprintf(comm, sizeof(comm), "task%u", flush);
		writer_put_process(writer, &(struct record_process){ 100 + flush, 1, 0 });
		writer_put_thread(writer,
				  &(struct record_thread){ THREAD_TASK, flush, 100 + flush, comm });
		if (flush == 1)
			put_extras(writer);
		for (unsigned i = 0; i < samples_per_flush; i++)
			writer_put_sample(
				writer,
				&(struct record_sample){
					.time_ns = time_ns += 1 + unit_random(&seed) % 999,
					.period = 1000,
					.thread = (uint32_t)(unit_random(&seed) % (flush + 1)),
					.cpu = i % 2,
					.stack = random_stack(writer, &seed,
							      MIN(flush + 1, OBJECTS)),
				});
		assert_ok(writer_flush(writer));
	}
	made_up_finish(&recording);
	return recording.bytes;
}
