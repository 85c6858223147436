#include "tests/unit/small_fields.h"

#include "format/writer.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/facts.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>

#define CODE(bytes) bytes, sizeof(bytes) - 1

enum {
	LOOP = 0x1000,
	AT_TEST = LOOP + 0x5,
	AT_JE = LOOP + 0x8,
	AT_CALL = LOOP + 0xa,
	AT_DEC = LOOP + 0xf,
	AT_JNE = LOOP + 0x11,
	AT_RET = LOOP + 0x13,
	LEAF = 0x1100,
	AT_LEAF_RET = LEAF + 0x4,
	MAIN = 0x1200,
	ELSEWHERE = 0x9000,
};

enum {
	CYCLES,
	INSTRUCTIONS,
	IO,
};

static void put_code(struct writer *writer)
{
	static const struct {
		uint64_t addr;
		const char *name;
		const char *code;
		size_t size;
	} functions[] = {
		{ LOOP, "loop",
		  CODE("\xb9\x08\x00\x00\x00" /* 00 mov $8, %ecx */
		       "\xf6\xc1\x03"	      /* 05 test $3, %cl */
		       "\x74\x05"	      /* 08 je 0f */
		       "\xe8\xf1\x00\x00\x00" /* 0a call leaf */
		       "\xff\xc9"	      /* 0f dec %ecx */
		       "\x75\xf2"	      /* 11 jne 05 */
		       "\xc3") },
		{ LEAF, "leaf", CODE("\x85\xc9\x78\x01\xc3\xc3") },
		{ MAIN, "main", CODE("\xe8\xfb\xfd\xff\xff\xc3") },
	};
	writer_put_object(writer,
			  &(struct object_info){ OBJECT_BINARY, ARCH_X86_64, "/no/such/app" });
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		writer_put_symbol(writer, 0,
				  &(struct symbol){ functions[i].addr, functions[i].size,
						    functions[i].name });
		writer_put_code(writer, 0, ARCH_X86_64, functions[i].addr,
				(const uint8_t *)functions[i].code, functions[i].size);
	}
}

static void put_events(struct writer *writer, enum small_branches variant)
{
	const struct field of_cycles[] = {
		{ "branches", variant == BRANCHES_FILTERED ? FIELD_BRANCHES : FIELD_ALL_BRANCHES,
		  HOLDS_MEASURE, NO_ID },
		{ "instructions", FIELD_COUNTER, HOLDS_MEASURE, INSTRUCTIONS },
	};
	static const struct field of_io[] = {
		{ "size", FIELD_UNSIGNED, HOLDS_ARGUMENT, NO_ID },
		{ "pid", FIELD_SIGNED, HOLDS_ARGUMENT, NO_ID },
		{ "name", FIELD_TEXT, HOLDS_PATH, NO_ID },
		{ "duration", FIELD_DURATION, HOLDS_MEASURE, NO_ID },
	};
	writer_put_event(writer,
			 &(struct record_event){ "cycles", UNIT_COUNT, 0, 100, of_cycles,
						 ARRAY_SIZE(of_cycles), .is_grouped = true });
	writer_put_event(writer, &(struct record_event){ "instructions", UNIT_COUNT, 0, 1,
							 .is_grouped = true });
	writer_put_event(
		writer, &(struct record_event){ "io", UNIT_COUNT, 0, 1, of_io, ARRAY_SIZE(of_io) });
	writer_put_event(writer, &(struct record_event){ "unused", UNIT_COUNT, 0, 1 });
}

struct trace {
	struct writer *writer;
	enum small_branches variant;
	struct field_values values;
	uint64_t time_ns;
};

/* Adds the newest branch. */
static void take(struct trace *trace, uint64_t source, uint64_t target, uint32_t flags)
{
	if (trace->variant == BRANCHES_FILTERED && source != AT_JE && source != AT_JNE)
		return;
	const struct raw_frame ends[] = { { source, 0 }, { target, 0 } };
	const struct branch branch = { .stack = writer_intern_stack(trace->writer, END_NO_USER,
								    ends, ARRAY_SIZE(ends)),
				       .flags = trace->variant == BRANCHES_UNJUDGED ? 0 : flags };
	vec_push(&trace->values.branches, branch);
	struct branch *all = trace->values.branches.data;
	memmove(all + 1, all, (trace->values.branches.len - 1) * sizeof(*all));
	all[0] = branch;
	field_values_set(&trace->values, 0, 0);
}

static void put_sample(struct trace *trace, uint32_t event, uint32_t thread, uint64_t addr)
{
	const struct raw_frame frames[] = { { addr, 0 }, { MAIN + 5, 0, true } };
	trace->time_ns += NS_PER_MS;
	writer_put_sample(
		trace->writer,
		&(struct record_sample){ .time_ns = trace->time_ns,
					 .period = event == CYCLES ? 100 : 1,
					 .event = event,
					 .thread = thread,
					 .stack = writer_intern_stack(trace->writer, END_COMPLETE,
								      frames, addr == MAIN ? 1 : 2),
					 .fields = &trace->values });
	field_values_clear(&trace->values);
}

static void put_calls(struct trace *trace)
{
	for (uint32_t i = 0; i < 10; i++) {
		take(trace, MAIN, LOOP, BRANCH_PREDICTED);
		for (int n = 8; n; n--) {
			if (n & 3) {
				take(trace, AT_CALL, LEAF, BRANCH_PREDICTED);
				take(trace, AT_LEAF_RET, AT_DEC, BRANCH_PREDICTED);
			} else {
				take(trace, AT_JE, AT_DEC,
				     n == 4 ? BRANCH_MISPREDICTED : BRANCH_PREDICTED);
			}
			if (n > 1)
				take(trace, AT_JNE, AT_TEST, BRANCH_PREDICTED);
		}
		take(trace, AT_RET, MAIN + 5, BRANCH_PREDICTED);
		field_values_set(&trace->values, 1, i < 5 ? 100 : 300);
		put_sample(trace, CYCLES, i / 5, i < 5 ? AT_TEST : AT_DEC);
	}
}

/* Stacks of two branches, the older first, between which no conditional branch was reached. */
static void put_broken(struct trace *trace)
{
	static const uint64_t stacks[][4] = {
		{ AT_JNE, AT_TEST, AT_JNE, AT_TEST },	/* across the call */
		{ AT_LEAF_RET, AT_DEC, AT_JE, AT_DEC }, /* backwards */
		{ AT_CALL, LEAF, AT_JNE, AT_TEST },	/* from another function */
		{ MAIN, LOOP, AT_JE, ELSEWHERE },	/* up to an interrupt that hit the je */
	};
	for (size_t i = 0; i < ARRAY_SIZE(stacks); i++) {
		take(trace, stacks[i][0], stacks[i][1], BRANCH_PREDICTED);
		take(trace, stacks[i][2], stacks[i][3], BRANCH_PREDICTED);
		put_sample(trace, CYCLES, 0, AT_TEST);
	}
}

static void put_io(struct trace *trace)
{
	for (int i = 0; i < 10; i++) {
		field_values_set(&trace->values, 0, i < 6 ? 512 : 4096);
		field_values_set(&trace->values, 1, i < 9 ? 7 : 8);
		if (i < 9)
			field_values_set_text(&trace->values, 2, i < 6 ? SMALL_FIELDS_NAME : "log",
					      SIZE_MAX);
		field_values_set(&trace->values, 3, i < 6 ? 1000 : i < 9 ? 10000 : 64000);
		put_sample(trace, IO, 0, MAIN);
	}
}

char *small_fields_write(enum small_branches variant)
{
	const int fd = memfd_create("fields.krec", 0);
	ck_assert_int_ge(fd, 0);
	struct writer *writer = writer_create(fd, WRITER_FAST);
	writer_put_fact(writer, FACT_ARCH, "x86_64");
	put_events(writer, variant);
	put_code(writer);
	writer_put_process(writer, &(struct record_process){ 10, 1 });
	writer_put_thread(writer, &(struct record_thread){ THREAD_TASK, 0, 10, "one" });
	writer_put_thread(writer, &(struct record_thread){ THREAD_TASK, 0, 11, "two" });
	struct trace trace = { .writer = writer, .variant = variant, .time_ns = NS_PER_S };
	if (variant == BRANCHES_BROKEN)
		put_broken(&trace);
	else
		put_calls(&trace);
	put_io(&trace);
	field_values_deinit(&trace.values);
	assert_ok(writer_finish(writer));
	writer_destroy(writer);
	return xasprintf("/proc/self/fd/%d", fd);
}
