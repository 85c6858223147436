#include "libcommon/jit/jit_log.h"
#include "tests/unit/unit.h"

#define AUTO_LOG CLEANUP(jit_log_deinit)

static void put_words(struct buffer *out, const uint64_t *words, size_t count)
{
	buffer_put(out, words, 8 * count);
}

static struct buffer start_dump(void)
{
	struct buffer out = { 0 };
	put_words(&out, (uint64_t[]){ 0x14a695444, 40, 0, 0, 0 }, 5);
	return out;
}

/* Eight bytes of code, named by one letter. */
static void put_load(struct buffer *out, uint64_t time_ns, uint64_t addr, char name)
{
	put_words(out, (uint64_t[]){ 66ULL << 32, time_ns, 0, addr, addr, 8, 0 }, 7);
	buffer_put(out, (char[10]){ name }, 10);
}

/* One word of CFI, and one of its header. */
static void put_unwinding(struct buffer *out, uint64_t cfi, uint64_t mapped_size)
{
	put_words(out, (uint64_t[]){ 56ULL << 32 | 4, 0, 16, 8, mapped_size, cfi, 0 }, 7);
}

/* Returns how much was taken. */
static size_t read_dump(struct jit_log *log, const uint8_t *bytes, size_t size)
{
	struct cursor in = cursor_make(bytes, size);
	while (jit_log_read_dump(log, &in))
		continue;
	return in.pos;
}

static void read_map(struct jit_log *log, const char *text)
{
	for (struct cursor in = cursor_make(text, strlen(text)); jit_log_read_map(log, &in);)
		continue;
}

static const struct jit_symbol *find(struct jit_log *log, uint64_t addr, uint64_t time_ns)
{
	const uint32_t id = jit_symbols_find(&log->symbols, addr, time_ns);
	ck_assert_uint_ne(id, NO_ID);
	return &log->symbols.symbols.data[id];
}

TEST(the_map_goes_on_where_a_jitdump_stops_inside_a_record)
{
	AUTO_BUFFER struct buffer dump = start_dump();
	put_load(&dump, 100, 0x10, 'a');
	put_load(&dump, 200, 0x20, 'b');
	put_load(&dump, 300, 0x10, 'c');
	AUTO_LOG struct jit_log log = { .keeps_code = true };
	read_dump(&log, dump.data, dump.len - 5);
	read_map(&log, "10 8 a\n20 8 b\n10 8 c\n30 8 d\n");
	ck_assert_uint_eq(log.symbols.symbols.len, 4);
	ck_assert_str_eq(find(&log, 0x10, 150)->name, "a");
	ck_assert_str_eq(find(&log, 0x10, 400)->name, "c");
	ck_assert_ptr_nonnull(find(&log, 0x20, 400)->code);
	ck_assert_str_eq(find(&log, 0x30, 400)->name, "d");
}

TEST(a_jitdump_that_comes_late_corrects_the_maps_times)
{
	AUTO_BUFFER struct buffer dump = start_dump();
	put_load(&dump, 100, 0x10, 'a');
	put_load(&dump, 300, 0x10, 'b');
	AUTO_LOG struct jit_log log = { .looked_ns = 50 };
	read_map(&log, "10 8 a\n");
	log.looked_ns = 150;
	read_map(&log, "10 8 b\n");
	ck_assert_str_eq(find(&log, 0x10, 200)->name, "b");
	read_dump(&log, dump.data, dump.len);
	ck_assert_str_eq(find(&log, 0x10, 200)->name, "a");
	ck_assert_str_eq(find(&log, 0x10, 400)->name, "b");
}

TEST(a_jitdump_goes_on_after_a_forked_child_has_repeated_part_of_it)
{
	AUTO_BUFFER struct buffer dump = start_dump();
	put_load(&dump, 100, 0x10, 'a');
	buffer_put_text(&dump, "the end of some long name, and then the code that goes with it");
	put_load(&dump, 200, 0x20, 'b');
	for (size_t cut = 0; cut < dump.len; cut++) {
		AUTO_LOG struct jit_log log = { 0 };
		const size_t parsed = read_dump(&log, dump.data, cut);
		read_dump(&log, dump.data + parsed, dump.len - parsed);
		ck_assert_str_eq(find(&log, 0x20, 400)->name, "b");
		ck_assert(log.dump.had_damage && !log.dump.malformed);
	}
}

TEST(cfi_belongs_to_the_next_load_however_the_file_grows_and_moves_with_it)
{
	AUTO_BUFFER struct buffer dump = start_dump();
	put_unwinding(&dump, 'A', 16);
	put_words(&dump, (uint64_t[]){ 24ULL << 32 | 2, 0, 0 }, 3); /* lines */
	put_load(&dump, 100, 0x10, 'a');
	put_load(&dump, 100, 0x20, 'b');
	put_unwinding(&dump, 'C', 0); /* not mapped, which asks for frame pointers */
	put_load(&dump, 100, 0x30, 'c');
	put_words(&dump, (uint64_t[]){ 64ULL << 32 | 1, 200, 0, 0x40, 0x10, 0x40, 8, 0 }, 8);
	for (size_t step = 1; step <= dump.len; step++) {
		AUTO_LOG struct jit_log log = { 0 };
		for (size_t size = 0, parsed = 0; size < dump.len;) {
			size = MIN(size + step, dump.len);
			parsed += read_dump(&log, dump.data + parsed, size - parsed);
		}
		ck_assert_uint_eq(find(&log, 0x10, 300)->cfi_size, 8);
		ck_assert_uint_eq(find(&log, 0x20, 300)->cfi_size, 0);
		ck_assert_uint_eq(find(&log, 0x30, 300)->cfi_size, 0);
		ck_assert_uint_eq(find(&log, 0x40, 300)->cfi[0], 'A');
	}
}

TEST(lookups_between_additions_find_the_last_symbol_at_each_address)
{
	CLEANUP(jit_symbols_deinit) struct jit_symbols symbols = { 0 };
	uint32_t last[512];
	memset(last, 0xff, sizeof(last));
	uint64_t seed = 1;
	for (uint32_t id = 0; id < 3000; id++) {
		const uint64_t start = unit_random(&seed) % 500, size = 1 + unit_random(&seed) % 8;
		jit_symbols_add(&symbols, &(struct jit_symbol){ start, size, id, .name = "" });
		for (uint64_t addr = start; addr < start + size; addr++)
			last[addr] = id;
		const uint64_t addr = unit_random(&seed) % 512;
		ck_assert_uint_eq(jit_symbols_find(&symbols, addr, UINT64_MAX), last[addr]);
	}
}
