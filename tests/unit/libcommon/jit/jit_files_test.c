#include "libcommon/jit/jit_files.h"
#include "tests/unit/unit.h"

#include <inttypes.h>

static void assert_map(const char *text, const char *expected, const char *rest)
{
	AUTO_BUFFER struct buffer name = { 0 };
	AUTO_BUFFER struct buffer found = { 0 };
	struct cursor in = cursor_make(text, strlen(text));
	for (struct jit_symbol symbol; jit_files_next_map_entry(&in, &name, &symbol);)
		buffer_printf(&found, "%" PRIx64 "+%" PRIx64 "=%s|", symbol.start, symbol.size,
			      symbol.name);
	ck_assert_str_eq(buffer_text(&found), expected);
	ck_assert_str_eq(text + in.pos, rest);
}

TEST(a_map_may_have_a_byte_order_mark_crlf_prefixes_tabs_and_spaces)
{
	assert_map("\xef\xbb\xbf"
		   "A0 1f one\r\n  0xb0\t0X2  two, three \n",
		   "a0+1f=one|b0+2=two, three|", "");
}

TEST(lines_that_are_no_entry_are_passed_over)
{
	assert_map("\n# note\n10 0 empty\n10 20\n10 20x y\nffffffffffffffff 2 wraps\n"
		   "10000000000000000 1 overflows\n1 2 good\n",
		   "1+2=good|", "");
}

TEST(a_cut_last_line_is_left_for_later)
{
	assert_map("1 2 whole\n3 4 cu", "1+2=whole|", "3 4 cu");
}

static void put_words(struct buffer *out, const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_put_uint(out, words[i], 8);
}

/* A load, a record of another type, and a move. */
static struct buffer make_dump(uint64_t flags)
{
	struct buffer out = { 0 };
	put_words(&out, (uint64_t[]){ 0x14a695444, 40, 0, 0, flags }, 5);
	put_words(&out, (uint64_t[]){ 62ULL << 32, 111, 0, 0x500, 0x500, 2, 0 }, 7);
	buffer_put(&out, "jit\0\x90\xc3", 6);
	put_words(&out, (uint64_t[]){ 24ULL << 32 | 2, 150, 0 }, 3);
	put_words(&out, (uint64_t[]){ 64ULL << 32 | 1, 222, 0, 0x900, 0x500, 0x900, 2, 0 }, 8);
	return out;
}

TEST(a_jitdump_that_grows_byte_by_byte_gives_each_entry_once)
{
	AUTO_BUFFER struct buffer dump = make_dump(0);
	AUTO_BUFFER struct buffer found = { 0 };
	struct jitdump_state state = { 0 };
	for (size_t size = 0, parsed = 0; size <= dump.len; size++) {
		struct cursor in = cursor_make(dump.data + parsed, size - parsed);
		struct jit_symbol symbol;
		for (uint64_t from; jit_files_next_dump_entry(&in, &state, &symbol, &from);)
			buffer_printf(&found, "%" PRIu64 " %" PRIx64 ">%" PRIx64 " %s %x|",
				      symbol.since_ns, from, symbol.start, symbol.name,
				      symbol.code ? symbol.code[1] : 0);
		parsed += in.pos;
	}
	ck_assert_str_eq(buffer_text(&found), "111 0>500 jit c3|222 500>900  0|");
}

TEST(times_of_the_cpus_own_clock_are_not_trusted)
{
	AUTO_BUFFER struct buffer dump = make_dump(1);
	struct cursor in = cursor_make(dump.data, dump.len);
	struct jit_symbol symbol;
	ck_assert(jit_files_next_dump_entry(&in, &(struct jitdump_state){ 0 }, &symbol,
					    &(uint64_t){ 0 }));
	ck_assert(symbol.time_is_rough && !symbol.since_ns);
}

TEST(a_wrong_magic_or_record_size_ends_a_jitdump)
{
	static const size_t offsets[] = { 0, 44 };
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		AUTO_BUFFER struct buffer dump = make_dump(0);
		dump.data[offsets[i]] = 0;
		struct cursor in = cursor_make(dump.data, dump.len);
		struct jitdump_state state = { 0 };
		struct jit_symbol symbol;
		ck_assert(!jit_files_next_dump_entry(&in, &state, &symbol, &(uint64_t){ 0 }));
		ck_assert(state.malformed);
	}
}

TEST(a_jitdump_is_known_by_its_name)
{
	ck_assert(jit_files_is_dump_path("/a/jit-12.dump"));
	ck_assert(jit_files_is_dump_path("/a/jit-12.dump (deleted)"));
	ck_assert(!jit_files_is_dump_path("/jit-12.dump/libc.so"));
	ck_assert(!jit_files_is_dump_path("/a/jit-12.dumpling"));
}
