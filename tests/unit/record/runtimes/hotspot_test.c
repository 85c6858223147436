#include "libcommon/base/clock.h"
#include "tests/unit/record/small_jvm.h"
#include "tests/unit/unit.h"

#include <unistd.h>

enum {
	NATIVE_CALLER = 0x123456,
	/* The stack: a compiled frame, an interpreted one, and the call stub's. */
	COMPILED_TOP = SMALL_STACK + 0x80,
	INTERPRETED_FP = COMPILED_TOP + 0x80,
	STUB_FP = INTERPRETED_FP + 0x40,
	RETURN_ADDR = SMALL_INTERPRETER + 8,
};

static const enum arch archs[] = { ARCH_X86_64, ARCH_ARM64 };
static struct small_jvm image;
static struct jvm jvm;
static int fd;
static enum arch arch;
static uint64_t code, now_ns;
static uint64_t old_sample_ns; /* or 0 for one just before the epoch */
static struct buffer text;

/* Shows the JVM as it is now, to samples that were taken before. */
static void next_epoch(void)
{
	ck_assert_int_eq(pwrite(fd, &image, sizeof(image), 0), sizeof(image));
	now_ns = process_memory_renew(jvm.layout.memory,
				      MAX(now_ns, clock_now_ns()) + 20 * NS_PER_MS);
}

static void start(enum arch wanted)
{
	arch = wanted;
	old_sample_ns = 0;
	image = (struct small_jvm){ 0 };
	small_jvm_put_method(&image, 0, "a/Inner", "work");
	const uint64_t outer = small_jvm_put_method(&image, 1, "a/Outer$$Lambda+0x00001", "run");
	code = small_jvm_put_code(&image, 0, arch, 1);
	small_jvm_put(&image, COMPILED_TOP - 16, INTERPRETED_FP);
	small_jvm_put(&image, COMPILED_TOP - 8, RETURN_ADDR);
	small_jvm_put(&image, INTERPRETED_FP - (arch == ARCH_ARM64 ? 72 : 64),
		      small_jvm_bytecode(1) + 5);
	small_jvm_put(&image, INTERPRETED_FP - 24, outer);
	/* On arm64, a frame is built within the room that its caller has for operands. */
	small_jvm_put(&image, INTERPRETED_FP - 8,
		      arch == ARCH_ARM64 ? INTERPRETED_FP - 80 : INTERPRETED_FP + 16);
	small_jvm_put(&image, INTERPRETED_FP, STUB_FP);
	small_jvm_put(&image, INTERPRETED_FP + 8, SMALL_CALL_STUB);
	small_jvm_put(&image, STUB_FP + 8, NATIVE_CALLER);
	jvm = (struct jvm){ .abi = abi_find(arch),
			    .routines = xcalloc(1, sizeof(struct routines)) };
	small_jvm_describe(&jvm.layout, 17);
	fd = small_jvm_open(&image, sizeof(image));
	jvm.layout.memory = process_memory_of_file(fd);
	next_epoch();
}

static void stop(void)
{
	routines_destroy(jvm.routines);
	process_memory_destroy(jvm.layout.memory);
	jvm_forget(&jvm);
	buffer_deinit(&text);
}

static void work(void *walk)
{
	jvm_begin_sample(&jvm, old_sample_ns ?: now_ns - 1, now_ns);
	jvm_walk(walk);
}

/* The frames of a sample at that instruction, with so much of its frame built. */
static const char *walk_from(uint32_t offset, uint32_t built, bool is_return)
{
	const struct stack_copy stack = { SMALL_STACK, image.memory + SMALL_STACK,
					  SMALL_SIZE - SMALL_STACK, 8 };
	struct registers registers = { .pc = code + offset };
	registers_set(&registers, jvm.abi->sp, COMPILED_TOP - built);
	registers_set(&registers, jvm.abi->fp,
		      built == SMALL_FRAME_SIZE && is_return ? 1 : INTERPRETED_FP);
	registers_set(&registers, 30, RETURN_ADDR);
	AUTO_VEC u64_vec addrs = { 0 };
	struct jvm_walk walk = { &jvm, &stack, &registers, is_return, .addrs = &addrs };
	process_memory_run(jvm.layout.memory, work, &walk);
	text.len = 0;
	vec_for_each(addr, &addrs) {
		const struct routine *routine = routines_find(jvm.routines, *addr);
		const struct routine_place *place = routines_find_place(jvm.routines, *addr);
		for (uint32_t i = 0; place && is_return && i < place->depth; i++)
			buffer_printf(&text, "(%s %s:%u) ", place->chain[i].function,
				      place->chain[i].file, place->chain[i].line);
		buffer_printf(&text, "%s ", routine ? routine->name : "?");
		if (routine && !routine->is_machine_code)
			buffer_printf(&text, "%u ", routine_line_at(routine, *addr));
	}
	buffer_put_text(&text, walk.end == END_NO_USER && registers.pc == NATIVE_CALLER ? "native"
											: "cut");
	return buffer_text(&text);
}

static const char *walk_from_body(void)
{
	return walk_from(small_code_of(arch)->frame_complete, SMALL_FRAME_SIZE, false);
}

#define WHOLE(name) name " a.Outer$$Lambda.run 71 native"

TEST(a_call_has_its_inlined_methods_and_lines)
{
	for (size_t n = 0; n < ARRAY_SIZE(archs); n++) {
		start(archs[n]);
		ck_assert_str_eq(walk_from(small_code_of(arch)->after_call, SMALL_FRAME_SIZE, true),
				 WHOLE("(a.Outer$$Lambda.run a/File.java:70) (a.Inner.work "
				       "a/File.java:71) a.Inner.work"));
		stop();
	}
}

TEST(each_instruction_of_a_prologue_and_an_epilogue_has_its_caller)
{
	static const uint32_t built_at[][8][2] = {
		{ { 0, 8 },
		  { 7, 8 },
		  { 8, 16 },
		  { 12, 48 },
		  { 18, 48 },
		  { 22, 16 },
		  { 23, 8 },
		  { 29, 8 } },
		{ { 0, 0 },
		  { 4, 0 },
		  { 8, 48 },
		  { 12, 48 },
		  { 16, 48 },
		  { 20, 48 },
		  { 24, 0 },
		  { 24, 0 } },
	};
	for (size_t n = 0; n < ARRAY_SIZE(archs); n++) {
		start(archs[n]);
		for (size_t i = 0; i < ARRAY_SIZE(built_at[n]); i++)
			ck_assert_str_eq(walk_from(built_at[n][i][0], built_at[n][i][1], false),
					 WHOLE("a.Inner.work"));
		stop();
	}
}

static void unload(uint64_t classes)
{
	small_jvm_put(&image, SMALL_COUNTERS, classes);
	small_jvm_put(&image, SMALL_COUNTERS + 8, classes);
}

TEST(code_that_is_replaced_gives_no_name_until_that_is_certain)
{
	start(ARCH_X86_64);
	ck_assert_str_eq(walk_from_body(), WHOLE("a.Inner.work"));
	unload(1);
	small_jvm_put_method(&image, 0, "a/Other", "work");
	small_jvm_put_code(&image, 0, arch, 2);
	next_epoch();
	ck_assert_str_eq(walk_from_body(), "? cut");
	next_epoch();
	ck_assert_str_eq(walk_from_body(), WHOLE("a.Other.work"));
	stop();
}

/* An epoch begins, a sample is taken, and only then does krec get to read. Returns its time. */
static uint64_t sample_before_a_late_reading(void)
{
	start(ARCH_X86_64);
	ck_assert_str_eq(walk_from_body(), WHOLE("a.Inner.work"));
	while (clock_now_ns() <= now_ns)
		usleep(1000);
	now_ns = process_memory_renew(jvm.layout.memory, now_ns);
	const uint64_t sample_ns = clock_now_ns();
	/* However long this test is held up, the code has just run. */
	jvm.blobs.data[0].checked_ns = now_ns - 1;
	usleep(1000);
	return MIN(sample_ns, now_ns + NS_PER_MS);
}

static void read_late(void)
{
	ck_assert_int_eq(pwrite(fd, &image, sizeof(image), 0), sizeof(image));
	walk_from_body();
}

static void assert_old_sample(uint64_t sample_ns, const char *frames)
{
	next_epoch();
	old_sample_ns = sample_ns;
	ck_assert_str_eq(walk_from_body(), frames);
	stop();
}

TEST(a_sample_from_before_a_late_reading_does_not_get_the_name_of_the_code_that_was_read)
{
	const uint64_t sample_ns = sample_before_a_late_reading();
	small_jvm_put_code(&image, 0, arch, 2);
	read_late();
	assert_old_sample(sample_ns, "? cut");
}

TEST(nor_that_of_the_code_that_comes_where_it_found_none)
{
	const uint64_t sample_ns = sample_before_a_late_reading();
	small_jvm_put(&image, SMALL_HEAP + jvm.layout.items[HS_BLOCK_IS_USED], 0);
	read_late();
	small_jvm_put_code(&image, 0, arch, 2);
	assert_old_sample(sample_ns, "? cut");
}

TEST(nor_that_of_an_unloaded_methods_heir)
{
	const uint64_t sample_ns = sample_before_a_late_reading();
	unload(1);
	small_jvm_put_method(&image, 1, "a/Other", "run");
	read_late();
	assert_old_sample(sample_ns, "a.Inner.work ? native");
}

TEST(code_in_the_place_of_an_unloaded_class_is_noticed_before_the_jvm_has_counted_it)
{
	start(ARCH_X86_64);
	jvm.layout.compile_counter = SMALL_COUNTERS + 16;
	ck_assert_str_eq(walk_from_body(), WHOLE("a.Inner.work"));
	unload(1);
	next_epoch();
	ck_assert_str_eq(walk_from_body(), WHOLE("a.Inner.work"));
	small_jvm_put_method(&image, 0, "a/Other", "work");
	small_jvm_put_code(&image, 0, arch, 2);
	next_epoch();
	ck_assert_ptr_null(strstr(walk_from_body(), "Inner"));
	stop();
}

/* Another kind of blob is shorter, and leaves the old compile ID where it was. */
TEST(a_stub_in_a_methods_place_does_not_inherit_its_name)
{
	start(ARCH_X86_64);
	ck_assert_str_eq(walk_from_body(), WHOLE("a.Inner.work"));
	memcpy(image.memory + SMALL_COUNTERS + 16, "stub", sizeof("stub"));
	small_jvm_put(&image,
		      SMALL_HEAP + jvm.layout.items[HS_SIZE_OF_BLOCK] +
			      jvm.layout.items[HS_BLOB_NAME],
		      SMALL_COUNTERS + 16);
	next_epoch();
	ck_assert_ptr_null(strstr(walk_from_body(), "Inner"));
	stop();
}

TEST(a_method_that_may_have_left_and_come_back_is_unknown_meanwhile)
{
	start(ARCH_X86_64);
	ck_assert_str_eq(walk_from_body(), WHOLE("a.Inner.work"));
	unload(1);
	next_epoch();
	ck_assert_str_eq(walk_from_body(), WHOLE("a.Inner.work"));
	next_epoch();
	ck_assert_str_eq(walk_from_body(), WHOLE("a.Inner.work"));
	unload(3);
	next_epoch();
	ck_assert_str_eq(walk_from_body(), "a.Inner.work ? native");
	stop();
}
