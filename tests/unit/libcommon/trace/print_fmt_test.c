#include "tests/unit/libcommon/trace/made_format.h"
#include "tests/unit/unit.h"

#include <stdio.h>

static const struct record {
	int32_t n;
	uint32_t u;
	uint16_t pair[2];
	uint32_t name_location;
	uint64_t address;
	char name[8];
} record = { -5, 0x15, { 7, 0x1234 }, 4 << 16 | 32, 0xc0de, "abc" };

static const char members[] = "field:int n; offset:8; size:4; signed:1;\n"
			      "field:u32 u; offset:12; size:4; signed:0;\n"
			      "field:u16 pair[2]; offset:16; size:4; signed:0;\n"
			      "field:__data_loc char[] name; offset:20; size:4; signed:1;\n"
			      "field:void * address; offset:24; size:8; signed:0;\n";

static void expect(const char *print, const char *expected)
{
	MADE_FORMAT made = made_format_parse("test", members, print);
	made_format_read(&made, &record, sizeof(record));
	ck_assert_str_eq(made_format_print(&made), expected);
}

/* The compiler and the C library say what is right. */
#define REC (&record)
#define EXPECT_AS_C(...)                                   \
	do {                                               \
		char text[256];                            \
		snprintf(text, sizeof(text), __VA_ARGS__); \
		expect(#__VA_ARGS__, text);                \
	} while (0)
#pragma GCC diagnostic ignored "-Wparentheses"

TEST(operators_have_the_precedence_and_conversions_of_c)
{
	EXPECT_AS_C("%d %d %d", 1 + 2 * 3 - 4 - 5, 1 << 2 + 1 | 3 & 6 ^ 1, 1 < 2 == 3 >= 4);
	EXPECT_AS_C("%d %d %d %u", REC->n / 2, REC->n % 3, REC->n >> 1, REC->n / 2U);
	EXPECT_AS_C("%d %d %ld", REC->n < REC->u, REC->n < REC->pair[0], REC->n * 1L + REC->u);
	EXPECT_AS_C("%d %x %d %lx", -REC->n, ~REC->u, !REC->u, ~0UL >> 4);
	EXPECT_AS_C("%d %d %d", REC->n && 0, 0 || REC->u, REC->n > 0 ? 1 : REC->u ? 2 : 3);
	EXPECT_AS_C("%d %d %d", 0xffffffff > -1, 4294967295 > -1, 010 + 'a' + (REC->n ?: 9));
	EXPECT_AS_C("%d %d %llu", (unsigned char)REC->n, (bool)REC->u, (unsigned long long)REC->n);
	EXPECT_AS_C("%zu %zu %d", sizeof(short), sizeof(REC->pair), REC->pair[REC->u & 1]);
	EXPECT_AS_C("%x %ld", __builtin_bswap16(REC->pair[1]), __builtin_expect(!!REC->u, 0));
}

TEST(conversions_take_flags_widths_and_precisions)
{
	EXPECT_AS_C("[%5d|%-5d|%05d|%+d|% d|%.3d]", REC->n, REC->n, REC->n, 3, 3, REC->n);
	EXPECT_AS_C("[%#x|%#06x|%#X|%#o|%#x|%#o]", REC->u, REC->u, 0xabU, 8U, 0U, 0U);
	// NOLINTNEXTLINE(clang-diagnostic-format): the conversions are meant to narrow
	EXPECT_AS_C("[%hhu|%hd|%*d|%*d]", REC->n, 0xffff, 4, 1, REC->n, 1);
	EXPECT_AS_C("[%5s|%-4s|%.2s|%.*s|%c|%%]", "a", "b", "cde", 1, "fg", 'h');
	EXPECT_AS_C("a\t\"\\\101"
		    "%s",
		    "b"
		    "c");
}

TEST(tables_name_numbers_and_flags)
{
	expect("\"%s\", __print_symbolic(REC->n, { 1, \"A\" }, { -5, \"B\" })", "B");
	expect("\"%s\", __print_symbolic(REC->u, { 1, \"A\" }, { -1, 0 }, { 21, \"B\" })", "0x15");
	expect("\"%s\", __print_flags(REC->u, \"|\", { 5, \"AC\" }, { 1, \"A\" }, { 0, \"Z\" })",
	       "AC|0x10");
	expect("\"%s\", __print_flags_u64(REC->u, \",\", { (( gfp_t)1u), \"A\" }, { 20, \"B\" })",
	       "A,B");
	expect("\"[%s]\", __print_flags(0, \"|\", { 1, \"A\" })", "[]");
}

TEST(what_is_unknown_never_gives_a_number_or_a_name)
{
	expect("\"%s\", __print_symbolic(0, { UNSEEN, \"A\" }, { (odd_t)0, \"B\" })", "0x0");
	expect("\"%s\", __print_flags(3, \"|\", { 1 << UNSEEN, \"A\" }, { 2, \"B\" })", "B|0x1");
	expect("\"%p %d\", (struct page *)base + REC->u, 1", "? 1");
	expect("\"%p %d\", (struct page *)0x1000 + REC->u, 1", "? 1");
	expect("\"%s %d\", REC->n == UNSEEN ? \"a\" : \"b\", 1", "? 1");
	expect("\"%u %d\", to_msecs(REC->u, 2), 1", "? 1");
	expect("\"%d %d\", ({ int a = 1, b; a; }), 1", "? 1");
	expect("\"%d %d\", REC->n.part, 1", "? 1");
	expect("\"%d %d %d\", a, b, 1", "(none)");
}

TEST(what_c_leaves_undefined_is_unknown)
{
	expect("\"%d %d %d %d\", 1 / (REC->u - 21), 1 % 0, 1, 1", "? ? 1 1");
	expect("\"%d %d %d %d\", 1 << 32, 1 >> REC->n, 1, 1", "? ? 1 1");
	expect("\"%lld %d\", (-0x7fffffffffffffffLL - 1) / -1, 1", "? 1");
	expect("\"%d %d %d %d\", REC->pair[2], __get_str(name)[4], 1, 1", "? ? 1 1");
	expect("\"%s %d\", __print_hex(REC->pair, 100000000), 1", "? 1");
}

TEST(a_format_string_that_does_not_fit_its_arguments_is_not_followed)
{
	expect("\"%n\", REC->address", "(none)");
	expect("\"%d %d\", 1", "(none)");
	expect("\"%d\", 1, 2", "(none)");
	expect("\"%", "(none)");
	expect("REC->n", "(none)");
}

TEST(nesting_and_output_are_limited)
{
	static const char *const repeated[] = {
		"(", "!", "REC->n+", "1?1:", "(int)", "REC->pair["
	};
	for (size_t i = 0; i < ARRAY_SIZE(repeated); i++) {
		AUTO_BUFFER struct buffer print = { 0 };
		buffer_put_text(&print, "\"%d\", ");
		while (print.len < 60000)
			buffer_put_text(&print, repeated[i]);
		buffer_put_text(&print, "1");
		expect(buffer_text(&print), "(none)");
	}
	expect("\"%99999999999d\", 1", "(none)");
	expect("\"%.*d\", 0x7fffffff, 1", "(none)");
}

TEST(arrays_print_as_strings_bytes_and_numbers)
{
	expect("\"%s %c %u\", __get_str(name), __get_str(name)[1], __get_dynamic_array_len(name)",
	       "abc b 4");
	expect("\"%s/%s\", __print_hex(REC->pair, 3), __print_hex_str(&REC->pair[1], 2)",
	       "07 00 34/3412");
	expect("\"%s\", __print_array(REC->pair, 2, sizeof(u16))", "{0x7,0x1234}");
	expect("\"%pI4\", &REC->u", "21.0.0.0");
}

TEST(an_address_prints_by_its_name_if_it_has_one)
{
	MADE_FORMAT made = made_format_parse(
		"test", members,
		"\"%p %ps %pS %p\", REC->address, REC->address, (void *)REC->address, NULL");
	made_format_read(&made, &record, sizeof(record));
	ck_assert_str_eq(made_format_print(&made), "0xc0de 0xc0de 0xc0de (nil)");
	field_values_set_text(&made.values, 6, "work+0x1c", SIZE_MAX);
	ck_assert_str_eq(made_format_print(&made), "0xc0de work work+0x1c (nil)");
}

#define EXPECT_BYTES(bytes, print, expected) expect_bytes(bytes, sizeof(bytes) - 1, print, expected)

static void expect_bytes(const char *bytes, size_t size, const char *print, const char *expected)
{
	MADE_FORMAT made = made_format_parse("test", MEMBER("u8 b[]", 8, 0, 0), print);
	made_format_read(&made, bytes, size);
	ck_assert_str_eq(made_format_print(&made), expected);
}

TEST(network_addresses_print_in_their_usual_forms)
{
	EXPECT_BYTES("\xc0\0\2\1", "\"%pI4 %pi4\", REC->b, REC->b", "192.0.2.1 192.000.002.001");
	EXPECT_BYTES("\xc0\0\2", "\"%pI4\", REC->b", "(none)");
	EXPECT_BYTES("\x20\1\x0d\xb8\0\0\0\0\0\1\0\0\0\0\0\1", "\"%pI6c %pI6\", REC->b, REC->b",
		     "2001:db8::1:0:0:1 2001:0db8:0000:0000:0001:0000:0000:0001");
	EXPECT_BYTES("\0\1\0\0\0\2\0\3\0\4\0\5\0\6\0\7", "\"%pI6c\", REC->b", "1:0:2:3:4:5:6:7");
	EXPECT_BYTES("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", "\"%pI6c\", REC->b", "::");
	EXPECT_BYTES("\0\0\0\0\0\0\0\0\0\0\xff\xff\1\2\3\4", "\"%pI6c\", REC->b", "::ffff:1.2.3.4");
	EXPECT_BYTES("\2\0\1\xbb\1\2\3\4", "\"%pISpc\", __get_sockaddr(b)", "1.2.3.4:443");
	EXPECT_BYTES("\12\0\0\x50\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1", "\"%pISpc\", REC->b",
		     "[::1]:80");
	EXPECT_BYTES("\0\1\2\3\4\xfa", "\"%pM %pMR\", REC->b, REC->b",
		     "00:01:02:03:04:fa fa:04:03:02:01:00");
}

TEST(uuids_and_sets_of_bits_print_as_the_kernel_documents)
{
	EXPECT_BYTES("\0\1\2\3\4\5\6\7\10\11\12\13\14\15\16\17", "\"%pU %pUL\", REC->b, REC->b",
		     "00010203-0405-0607-0809-0a0b0c0d0e0f 03020100-0504-0706-0809-0A0B0C0D0E0F");
	EXPECT_BYTES("\x0f\1\0\0\2\0\0\0", "\"%s %*pbl\", __get_cpumask(b), 64, REC->b",
		     "00000002,0000010f 0-3,8,33");
	EXPECT_BYTES("\1\2\3", "\"%*phC\", 3, REC->b", "01:02:03");
}
