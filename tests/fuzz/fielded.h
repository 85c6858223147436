/* A small recording with every type of field, for the fuzzers. */
#pragma once

#include "format/writer.h"
#include "libcommon/base/facts.h"

static inline void fielded_put_events(struct writer *writer)
{
	static const char format[] = "name: sys_enter\nID: 1\nformat:\n"
				     "\tfield:long id;\toffset:8;\tsize:8;\tsigned:1;\n"
				     "\nprint fmt: \"NR %ld\", REC->id\n";
	static const struct field call[] = {
		{ "id", FIELD_SYSCALL, HOLDS_MEASURE },	    { "ret", FIELD_SIGNED, HOLDS_ARGUMENT },
		{ "a[0]", FIELD_WORD, HOLDS_ARGUMENT },	    { "p", FIELD_ADDRESS, HOLDS_ADDRESS },
		{ "p", FIELD_ADDRESS_NAME, HOLDS_MEASURE }, { "comm", FIELD_TEXT, HOLDS_COMM },
		{ "s", FIELD_SYMBOL, HOLDS_PATH },	    { "b", FIELD_BYTES },
	};
	static const struct field leader[] = { { "branches", FIELD_ALL_BRANCHES, HOLDS_MEASURE },
					       { "instructions", FIELD_COUNTER, HOLDS_MEASURE,
						 3 } };
	writer_put_fact(writer, FACT_MULTIPLEXED_PREFIX "3", "500000");
	writer_put_event(writer, &(struct record_event){ "raw_syscalls:sys_enter", .period = 1,
							 call, 1, format });
	writer_put_event(writer, &(struct record_event){ "raw_syscalls:sys_exit", .period = 1, call,
							 ARRAY_SIZE(call), .filter = "ret < 0" });
	writer_put_event(writer, &(struct record_event){ "cycles", .period = 9, leader, 2,
							 .is_grouped = true, 2 });
	writer_put_event(writer, &(struct record_event){ "instructions", .is_grouped = true, 2 });
}

static inline void fielded_put_recording(struct writer *writer)
{
	static const uint8_t loop[] = { 0x90, 0x74, 0x01, 0x90, 0x75, 0xfa, 0xc3 };
	writer_put_fact(writer, FACT_START_NS, "0");
	writer_put_fact(writer, FACT_START_UNIX_NS, "1700000000000000000");
	fielded_put_events(writer);
	writer_put_object(writer,
			  &(struct object_info){ OBJECT_BINARY, ARCH_X86_64, "/no/such/app" });
	writer_put_symbol(writer, 0, &(struct symbol){ 16, sizeof(loop), "f" });
	writer_put_code(writer, 0, ARCH_X86_64, 16, loop, sizeof(loop));
	writer_put_process(writer, &(struct record_process){ 7 });
	writer_put_thread(writer, &(struct record_thread){ .tid = 7, .comm = "a" });
	const uint32_t stack =
		writer_intern_stack(writer, END_NO_USER, (struct raw_frame[]){ { 20 }, { 16 } }, 2);
	struct field_values values = { 0 };
	for (uint32_t i = 0; i < 12; i++) {
		field_values_clear(&values);
		field_values_set(&values, 0, (uint64_t)ARCH_X86_64 << 32 | i / 6);
		field_values_set(&values, 1, i % 3 == 1 ? -(uint64_t)i : i);
		field_values_set(&values, 2, UINT64_C(1) << 5 * i);
		field_values_set(&values, 3, UINT64_C(0xffffffff81000000) + i % 2);
		for (size_t field = 4; field < 8 - i % 2; field++)
			field_values_set_text(&values, field, i < 6 ? "_Z1fv" : "0a0b", 8);
		for (uint32_t n = 0; i % 3 == 2 && n < 3; n++)
			vec_push(&values.branches,
				 (struct branch){ .stack = stack, .flags = i + n });
		writer_put_sample(
			writer, &(struct record_sample){ 100 * i, 1, i % 3, 0, 0, stack, &values });
	}
	field_values_deinit(&values);
}
