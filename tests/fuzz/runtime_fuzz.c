/*
 * The memory of a Python or Java process that holds anything. The input is that memory, from
 * address 0. Its first words say what to read, and its end is the stack.
 */
#include "record/runtimes/python/codes.h"
#include "record/runtimes/python/reading.h"
#include "record/runtimes/python/weave.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/record/small_jvm.h"

#include <unistd.h>

enum {
	/* What the reader of Python takes for a pointer lies above this. */
	PYTHON_BASE = 1 << 16
};

struct java_job {
	struct jvm jvm;
	struct jvm_walk walk;
	uint64_t epoch_ns;
};

static void walk_java(void *context)
{
	struct java_job *job = context;
	jvm_begin_sample(&job->jvm, job->epoch_ns - 1, job->epoch_ns);
	jvm_walk(&job->walk);
	for (size_t i = 0; i < MIN(job->jvm.blobs.len, (size_t)4); i++)
		if (job->jvm.blobs.data[i].is_method)
			jvm_store_code(&job->jvm, &job->jvm.blobs.data[i]);
}

static void read_layout(void *context)
{
	hotspot_layout_read(context, 8, 16);
}

static void fuzz_java(struct cursor in, const struct stack_copy *stack, int fd,
		      struct routines *routines)
{
	const uint8_t choice = cursor_u8(&in);
	struct java_job job = { .jvm = { .abi = abi_find(choice & 1 ? ARCH_ARM64 : ARCH_X86_64),
					 .routines = routines } };
	small_jvm_describe(&job.jvm.layout, choice & 2 ? 25 : 17);
	struct process_memory *memory = job.jvm.layout.memory = process_memory_of_file(fd);
	if (choice & 4) {
		job.jvm.layout.major = choice & 8 ? 0 : job.jvm.layout.major;
		process_memory_run(memory, read_layout, &job.jvm.layout);
		job.jvm.layout.items[HS_SIZE_OF_SITE] |= 4;
	}
	for (int round = 0; round < 4; round++) {
		struct registers registers = { .pc = cursor_u16(&in) };
		const unsigned numbers[] = { job.jvm.abi->sp, job.jvm.abi->fp, 0, 13, 22, 30 };
		for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
			registers_set(&registers, numbers[i], cursor_u16(&in));
		AUTO_VEC u64_vec addrs = { 0 };
		job.walk = (struct jvm_walk){ &job.jvm, stack, &registers, cursor_u8(&in) & 1,
					      .addrs = &addrs };
		job.epoch_ns = process_memory_renew(memory, job.epoch_ns + 1);
		process_memory_run(memory, walk_java, &job);
		vec_for_each(addr, &addrs)
			if (*addr && !routines_find(routines, *addr))
				abort();
		/* The process goes on, and changes a byte. */
		const uint16_t addr = cursor_u16(&in);
		if (pwrite(fd, &(uint8_t){ cursor_u8(&in) }, 1, addr) != 1)
			abort();
	}
	jvm_forget(&job.jvm);
	process_memory_destroy(memory);
}

static void weave_walk(struct cursor in, const struct python_walk *walk,
		       const raw_frame_vec *frames)
{
	struct python_build build = { .serial = 1 };
	vec_push(&build.ranges, (struct python_range){ 0, 2, false });
	vec_push(&build.ranges, (struct python_range){ 2, 3, true });
	struct raw_frame native[8];
	uint64_t stack_pointers[ARRAY_SIZE(native)];
	struct python_run runs[ARRAY_SIZE(native)];
	for (size_t i = 0; i < ARRAY_SIZE(native); i++) {
		const uint8_t byte = cursor_u8(&in);
		native[i] = (struct raw_frame){ byte & 3, byte >> 2 & 1, byte >> 3 & 1 };
		stack_pointers[i] = cursor_u8(&in);
		runs[i] = (struct python_run){ (uint32_t)MIN(i + 1, frames->len), byte >> 4 };
	}
	AUTO_VEC raw_frame_vec out = { 0 };
	weave_frames(&(struct weave){ &build, native, cursor_u8(&in) & 1 ? stack_pointers : NULL,
				      1 + cursor_u8(&in) % 8U, cursor_u8(&in) % STACK_END_COUNT,
				      frames->data, runs, 1 + cursor_u8(&in) % 8U,
				      .python_end = walk->header.detail },
		     &out);
	python_build_deinit(&build);
}

static void fuzz_python(struct cursor in, const struct stack_copy *stack, int fd,
			struct routines *routines)
{
	static struct python_reading reading;
	const struct python_layout *layout = python_layout_find(9 + cursor_u8(&in) % 6U);
	if (pwrite(fd, in.data, in.size, PYTHON_BASE) < 0 || ftruncate(fd, 2 * (off_t)PYTHON_BASE))
		abort();
	struct process_memory *memory = process_memory_of_file(fd);
	struct python_codes codes = { 0 };
	python_codes_add(&codes, routines, layout, 0, stack->bytes, stack->size);
	reading.walk.count = 0;
	const bool has_frames = python_read_sleeper(&reading, memory, layout, stack);
	AUTO_VEC raw_frame_vec frames = { 0 };
	vec_push(&frames, (struct raw_frame){ 0 });
	for (uint32_t i = 0; i <= (has_frames ? MIN(reading.walk.count, 8U) : 0); i++) {
		const struct python_entry entry =
			i ? reading.walk.entries[i - 1]
			  : (struct python_entry){ .position = cursor_u8(&in) };
		python_codes_add(&codes, routines, layout, i, &reading.code,
				 python_read_code(&reading, memory, layout, &entry));
		const struct known_code *code = python_codes_find(&codes, i);
		if (code && code->routine != NO_ID)
			vec_push(&frames, (struct raw_frame){ python_codes_addr(
						  &codes, routines, code, entry.position) });
		if (frames.len > 1 && !routines_find(routines, frames.data[frames.len - 1].offset))
			abort();
	}
	weave_walk(in, &reading.walk, &frames);
	python_codes_deinit(&codes);
	process_memory_destroy(memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor in = cursor_make(data, size);
	const size_t stack_size = MIN(size, (size_t)(SMALL_SIZE - SMALL_STACK));
	const struct stack_copy stack = { size - stack_size, in.data + size - stack_size,
					  stack_size, 8 };
	struct routines *routines = xcalloc(1, sizeof(*routines));
	(cursor_u8(&in) & 1 ? fuzz_python : fuzz_java)(in, &stack, small_jvm_open(in.data, size),
						       routines);
	routines_destroy(routines);
	return 0;
}
