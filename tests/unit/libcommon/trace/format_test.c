#include "tests/unit/libcommon/trace/made_format.h"
#include "tests/unit/unit.h"

#define PARSE(text, ret) trace_format_parse("test", text, sizeof(text) - 1, ret)

TEST(a_format_has_its_name_and_id_and_no_common_fields)
{
	MADE_FORMAT made = made_format_parse("test", "", "\"x\"");
	ck_assert_str_eq(trace_format_name(made.format), "made");
	ck_assert_uint_eq(trace_format_id(made.format), 77);
	ck_assert_str_eq(made_format_fields(&made), "");
}

TEST(a_damaged_format_is_refused_with_its_line)
{
	struct trace_format *format;
	assert_error(PARSE("", &format), "no name");
	assert_error(PARSE("name: a\n", &format), "no ID");
	assert_error(PARSE("name: a\nID: x\n", &format), "line 2");
	assert_error(PARSE("name: a\nID: 1\nfield:int b; offset:99999; size:4;", &format),
		     "field b");
	assert_error(PARSE("name: a\nID: 1\nfield:[]]; offset:8; size:4;", &format), "no name");
	static const char large[TRACE_FORMAT_MAX_SIZE + 2];
	assert_error(PARSE(large, &format), "the limit is 65535");
}

TEST(numbers_are_extended_by_their_sign)
{
	MADE_FORMAT made = made_format_parse("test",
					     "field:s8 a; offset:8; size:1; signed:1;\n"
					     "field:u8 b; offset:9; size:1; signed:0;\n"
					     "field:short c; offset:10; size:2; signed:1;\n"
					     "field:u32 d; offset:12; size:4; signed:0;\n",
					     "");
	ck_assert_str_eq(
		made_format_fields(&made),
		"a:signed:argument b:unsigned:argument c:signed:argument d:unsigned:argument");
	made_format_read(&made, "\xfe\xfe\xfd\xff\xff\xff\xff\xff", 8);
	ck_assert_int_eq(made.values.values[0], -2);
	ck_assert_uint_eq(made.values.values[1], 254);
	ck_assert_int_eq(made.values.values[2], -3);
	ck_assert_uint_eq(made.values.values[3], UINT32_MAX);
}

TEST(kernel_addresses_get_a_name_and_user_addresses_do_not)
{
	MADE_FORMAT made =
		made_format_parse("test",
				  "field:void * a; offset:8; size:8; signed:0;\n"
				  "field:unsigned long b; offset:16; size:8; signed:0;\n"
				  "field:char __user * c; offset:24; size:8; signed:0;\n"
				  "field:unsigned long d; offset:32; size:8; signed:0;\n",
				  "\"%pS %lx\", (void *)REC->b, REC->d");
	ck_assert_str_eq(made_format_fields(&made),
			 "a:address:address a:address_name:measure b:address:address "
			 "b:address_name:measure c:address:address d:unsigned:argument");
}

TEST(arrays_are_texts_bytes_or_several_numbers)
{
	MADE_FORMAT made =
		made_format_parse("test",
				  "field:char old_comm[TASK_LEN]; offset:8; size:16; signed:1;\n"
				  "field:__data_loc char[] filename; offset:24; size:4; signed:1;\n"
				  "field:char note[4]; offset:28; size:4; signed:1;\n"
				  "field:u8 mac[6]; offset:32; size:6; signed:0;\n"
				  "field:u16 pair[2]; offset:38; size:4; signed:0;\n"
				  "field:u32 many[9]; offset:44; size:36; signed:0;\n"
				  "field:char key[4]; offset:80; size:4; signed:1;\n",
				  "\"%s\", __print_hex(REC->key, 4)");
	ck_assert_str_eq(made_format_fields(&made),
			 "old_comm:text:comm filename:text:path note:text:payload "
			 "mac:bytes:payload pair[0]:unsigned:argument pair[1]:unsigned:argument "
			 "many:bytes:payload key:bytes:payload");
}

TEST(dynamic_arrays_are_found_by_either_kind_of_offset)
{
	MADE_FORMAT made =
		made_format_parse("test",
				  "field:__data_loc char[] a; offset:8; size:4; signed:1;\n"
				  "field:__rel_loc u8[] b; offset:12; size:4; signed:0;\n"
				  "field:char rest[]; offset:21; size:0; signed:1;\n",
				  "");
	made_format_read(&made, "\x10\0\3\0\3\0\2\0hi\0\x01\xf0tail", 17);
	ck_assert_str_eq(field_values_text(&made.values, 0), "hi");
	ck_assert_str_eq(field_values_text(&made.values, 1), "01f0");
	ck_assert_str_eq(field_values_text(&made.values, 2), "tail");
}

TEST(what_lies_outside_the_record_has_no_value)
{
	MADE_FORMAT made =
		made_format_parse("test",
				  "field:int a; offset:8; size:4; signed:1;\n"
				  "field:__data_loc char[] b; offset:12; size:4; signed:1;\n"
				  "field:int c; offset:16; size:4; signed:1;\n",
				  "\"%d\", REC->c");
	made_format_read(&made, "\1\0\0\0\x10\0\4\0abc", 11);
	ck_assert_uint_eq(made.values.present, 1);
	ck_assert_str_eq(made_format_print(&made), "(none)");
}

TEST(a_raw_system_call_keeps_the_low_half_of_its_number)
{
	MADE_FORMAT made =
		made_format_parse("raw_syscalls",
				  "field:long id; offset:8; size:8; signed:1;\n"
				  "field:unsigned long args[2]; offset:16; size:16; signed:0;\n",
				  "\"NR %ld (%lx)\", REC->id, REC->args[1]");
	ck_assert_str_eq(made_format_fields(&made),
			 "id:syscall:measure args[0]:word:argument args[1]:word:argument");
	made_format_read(&made, (int64_t[]){ -1, 2, 0xabc }, 24);
	ck_assert_uint_eq(made.values.values[0], UINT32_MAX);
	made.values.values[0] |= (uint64_t)ARCH_ARM64 << 32;
	ck_assert_str_eq(made_format_print(&made), "NR -1 (abc)");
}

TEST(an_int_argument_is_negative_however_it_was_extended_and_prints_as_it_came)
{
	MADE_FORMAT made = made_format_parse("syscalls",
					     "field:int __syscall_nr; offset:8; size:4; signed:1;\n"
					     "field:int dfd; offset:16; size:8; signed:0;\n",
					     "\"dfd: 0x%08lx\", ((unsigned long)(REC->dfd))");
	made_format_read(&made, (uint64_t[]){ 257, 0xffffff9c }, 16);
	ck_assert_int_eq(made.values.values[1], -100);
	ck_assert_uint_eq(made.values.present, 3);
	ck_assert_str_eq(made_format_print(&made), "dfd: 0xffffff9c");
	made_format_read(&made, (int64_t[]){ 257, -100 }, 16);
	ck_assert_int_eq(made.values.values[1], -100);
	ck_assert_str_eq(made_format_print(&made), "dfd: 0xffffffffffffff9c");
	made_format_read(&made, (uint64_t[]){ 257, 0x7ffffff9c }, 16);
	ck_assert_str_eq(made_format_print(&made), "dfd: 0x7ffffff9c");
}

TEST(an_old_32_bit_kernel_has_short_longs_and_does_not_say_what_is_signed)
{
	MADE_FORMAT made = made_format_parse(
		"test",
		"field:long a; offset:8; size:4;\nfield:unsigned int b; offset:12; size:4;\n",
		"\"%ld %lx %zu\", REC->a, REC->a, sizeof(void *)");
	ck_assert_str_eq(made_format_fields(&made), "a:signed:argument b:unsigned:argument");
	made_format_read(&made, (int32_t[]){ -2, 0 }, 8);
	ck_assert_str_eq(made_format_print(&made), "-2 fffffffe 4");
}

TEST(fields_past_the_limit_are_counted_and_print_as_unknown)
{
	AUTO_BUFFER struct buffer members = { 0 };
	for (int i = 0; i < TRACE_MAX_FIELDS + 3; i++)
		buffer_printf(&members, "field:u8 m%d; offset:8; size:1; signed:0;\n", i);
	MADE_FORMAT made =
		made_format_parse("test", buffer_text(&members), "\"%d %d\", REC->m0, REC->m50");
	ck_assert_uint_eq(trace_format_fields(made.format)->len, TRACE_MAX_FIELDS);
	ck_assert_uint_eq(trace_format_left_out(made.format), 3);
	made_format_read(&made, "\7", 1);
	ck_assert_str_eq(made_format_print(&made), "7 ?");
}
