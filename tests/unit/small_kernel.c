#include "tests/unit/small_kernel.h"

#include "format/writer.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/facts.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>

#define KERNEL SMALL_KERNEL_TEXT
#define XFS UINT64_C(0xffffffffc0000000)
#define START_NS (1000 * NS_PER_S)
#define CODE(bytes) bytes, sizeof(bytes) - 1

enum {
	IN_KERNEL,
	IN_XFS,
	IN_APP,
	IN_JIT,
};

static const struct {
	uint32_t object;
	uint64_t addr;
	const char *name;
	const char *code;
	size_t size;
} functions[] = {
	{ IN_KERNEL, KERNEL + 0x100, "fput",
	  CODE("\x0f\x1f\x44\x00\x00"	      /* 00 nop */
	       "\xf0\x48\xff\x4f\x38"	      /* 05 lock decq 0x38(%rdi) */
	       "\x74\x01"		      /* 0a je 0d */
	       "\xc3"			      /* 0c ret */
	       "\x48\x8b\x05\xec\x1e\x00\x00" /* 0d mov jiffies(%rip), %rax */
	       "\xe9\xe7\x07\x00\x00") },     /* 14 jmp fput.cold */
	{ IN_KERNEL, KERNEL + 0x900, "fput.cold", CODE("\x31\xc0\xe9\x05\xf8\xff\xff") },
	{ IN_KERNEL, KERNEL + 0x200, "vfs_read",
	  CODE("\xe8\xfb\x00\x00\x00" /* 00 call ftrace_caller, as captured after the poke */
	       "\xff\xd0"	      /* 05 call *%rax */
	       "\xe8\xf4\xfe\xff\xff" /* 07 call fput */
	       "\xc3") },
	{ IN_KERNEL, KERNEL + 0x300, "ftrace_caller", CODE("\xc3") },
	{ IN_KERNEL, KERNEL + 0x400, "uncaptured", NULL, 16 },
	{ IN_KERNEL, KERNEL + 0x500, "twin", CODE("\xc3") },
	{ IN_KERNEL, KERNEL + 0x600, "helper.isra.0", CODE("\xc3") },
	{ IN_KERNEL, KERNEL + 0x800, "__x86_indirect_thunk_array", CODE("\xff\xe0") },
	{ IN_KERNEL, KERNEL + 0x800, "__x86_indirect_thunk_rax", CODE("\xff\xe0") },
	{ IN_XFS, XFS, "xfs_read",
	  CODE("\xff\xc9"	      /* 00 dec %ecx */
	       "\x75\xfc"	      /* 02 jne 00 */
	       "\xe8\xf7\x00\x00\xc1" /* 04 call fput */
	       "\xe8\xf2\x03\x00\xc1" /* 09 call uncaptured */
	       "\xc3") },
	{ IN_XFS, XFS + 0x100, "twin", CODE("\x90\xc3") },
	{ IN_APP, 0x1000, "main", CODE("\x0f\x05\x90\xc3") },
	/* A byte of data, then the instruction that is sampled. */
	{ IN_APP, 0x1100,
	  "_ZN5outer5inner9containerISt6vectorISt4pairIllESaIS4_EES6_E20insert_at_some_placeEv",
	  CODE("\xb8\x90\x90\x90\xc3") },
};

static void put_code(struct writer *writer, enum small_variant variant)
{
	struct object_info kernel = {
		OBJECT_KERNEL, ARCH_X86_64, "kernel", { 20 }, KERNEL, 0x1000
	};
	for (uint8_t i = 0; i < kernel.id.size; i++)
		kernel.id.bytes[i] = i + 1;
	writer_put_object(writer, &kernel);
	writer_put_object(writer, &(struct object_info){
					  OBJECT_MODULE, ARCH_X86_64, "xfs", { 0 }, XFS, 0x1000 });
	writer_put_object(writer,
			  &(struct object_info){ OBJECT_BINARY, ARCH_X86_64, "/no/such/app" });
	writer_put_object(writer, &(struct object_info){ OBJECT_JIT, ARCH_X86_64, "", .pid = 20 });
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		writer_put_symbol(writer, functions[i].object,
				  &(struct symbol){ functions[i].addr, functions[i].size,
						    functions[i].name });
		if (functions[i].code &&
		    (variant != SMALL_WITHOUT_KCORE || functions[i].object == IN_APP))
			writer_put_code(writer, functions[i].object, ARCH_X86_64, functions[i].addr,
					(const uint8_t *)functions[i].code, functions[i].size);
	}
	writer_put_symbol(writer, IN_KERNEL,
			  &(struct symbol){ KERNEL + 0x2000, 8, "jiffies", SYMBOL_DATA });
	writer_put_jit_symbol(
		writer, IN_JIT,
		&(struct jit_symbol){ 0x7000, 16, .name = "JS:\033[2J\xff\n\xe6\x97\xa5" });
}

static void poke(struct writer *writer, uint64_t ms, uint64_t offset, const char *old,
		 const char *new, size_t size, bool time_unknown)
{
	writer_put_poke(writer, IN_KERNEL,
			&(struct text_poke){ START_NS + ms * NS_PER_MS, KERNEL + offset,
					     (const uint8_t *)old, (const uint8_t *)new,
					     (uint32_t)size, time_unknown });
}

static void put_changes(struct writer *writer, enum small_variant variant)
{
	static const char nop[] = "\x0f\x1f\x44\x00\x00", call[] = "\xe8\xfb\x00\x00\x00";
	if (variant == SMALL_WITHOUT_KCORE)
		writer_put_note(writer, &(struct record_note){ NOTE_KERNEL_TEXT, NO_ID,
							       "/proc/kcore is masked",
							       "record outside the container" });
	else if (variant == SMALL_UNTIMED_POKE)
		poke(writer, 100, 0x200, call, CODE(nop), true);
	else
		poke(writer, 50, 0x200, nop, CODE(call), false);
	if (variant == SMALL_PROBED) {
		poke(writer, 20, 0x105, "\xf0", CODE("\xcc"), false);
		poke(writer, 30, 0x105, "\xcc", CODE("\xf0"), false);
	}
}

static void put_samples(struct writer *writer)
{
	const struct raw_frame app = { 0x1002, IN_APP },
			       indirect = { KERNEL + 0x207, IN_KERNEL, true };
	const struct {
		size_t count;
		size_t depth;
		struct raw_frame frames[4];
	} pattern[] = {
		{ 3,
		  4,
		  { { KERNEL + 0x105, IN_KERNEL }, { XFS + 9, IN_XFS, true }, indirect, app } },
		{ 1,
		  3,
		  { { KERNEL + 0x900, IN_KERNEL }, { KERNEL + 0x20c, IN_KERNEL, true }, app } },
		{ 2, 3, { { XFS + 2, IN_XFS }, indirect, app } },
		{ 1, 2, { { KERNEL + 0x200, IN_KERNEL }, app } },
		{ 1,
		  4,
		  { { KERNEL + 0x400, IN_KERNEL }, { XFS + 14, IN_XFS, true }, indirect, app } },
		{ 1, 1, { { 0x7004, IN_JIT } } },
		{ 1, 1, { { 0x1101, IN_APP } } },
	};
	struct record_sample sample = { .time_ns = START_NS, .period = NS_PER_MS };
	for (size_t i = 0; i < 10 * ARRAY_SIZE(pattern); i++) {
		const size_t row = i % ARRAY_SIZE(pattern);
		sample.stack = writer_intern_stack(writer, END_COMPLETE, pattern[row].frames,
						   pattern[row].depth);
		sample.thread = sample.cpu = pattern[row].depth == 1;
		for (size_t n = 0; n < pattern[row].count; n++, sample.time_ns += NS_PER_MS)
			writer_put_sample(writer, &sample);
	}
	sample = (struct record_sample){
		START_NS, 1, .event = 1, .stack = writer_intern_stack(writer, END_COMPLETE, &app, 1)
	};
	for (int i = 0; i < 5; i++)
		writer_put_sample(writer, &sample);
}

char *small_kernel_write(enum small_variant variant)
{
	const int fd = memfd_create("small.krec", 0);
	ck_assert_int_ge(fd, 0);
	struct writer *writer = writer_create(fd, WRITER_FAST);
	writer_put_fact(writer, FACT_HOST, "smallbox");
	writer_put_fact(writer, FACT_ARCH, "x86_64");
	writer_put_fact(writer, FACT_KERNEL, variant == SMALL_PROBED ? "6.12.0" : "6.1.0");
	writer_put_fact(writer, FACT_START_NS, "1000000000000");
	if (variant != SMALL_EMPTY) {
		writer_put_event(writer, &(struct record_event){ "cpu-clock", UNIT_CPU_NS, 1000 });
		writer_put_event(writer, &(struct record_event){ "page-faults", UNIT_COUNT, 0, 1 });
		put_code(writer, variant);
		put_changes(writer, variant);
		for (uint32_t i = 0; i < 2; i++) {
			writer_put_process(writer, &(struct record_process){ 10 + 10 * i, 1 });
			writer_put_thread(writer,
					  &(struct record_thread){ THREAD_TASK, i, 10 + 10 * i,
								   i ? "node" : "dd" });
		}
		put_samples(writer);
	}
	if (variant == SMALL_CUT)
		writer_put_count(writer, COUNTER_LOST, START_NS, 7);
	assert_ok(variant == SMALL_CUT ? writer_flush(writer) : writer_finish(writer));
	writer_destroy(writer);
	return xasprintf("/proc/self/fd/%d", fd);
}

void small_run_start(struct small_run *run, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	*run = (struct small_run){ .words = xvasprintf(format, args) };
	va_end(args);
	vec_push(&run->argv, "krep");
	vec_push(&run->argv, "--no-debuginfod");
	for (char *rest = run->words, *word; (word = strsep(&rest, " "));)
		if (*word)
			vec_push(&run->argv, word);
	vec_push(&run->argv, NULL);
	assert_ok(request_parse(&run->request, (int)run->argv.len - 1, run->argv.data, false));
	invocation_init(&run->invocation, &run->request);
	assert_ok(invocation_load(&run->invocation, LOAD_SILENTLY));
}

void small_run_finish(struct small_run *run)
{
	assert_ok(invocation_finish(&run->invocation));
	request_deinit(&run->request);
	vec_deinit(&run->argv);
	free(run->words);
}
