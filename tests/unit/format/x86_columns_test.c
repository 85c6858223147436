#include "format/layout.h"
#include "format/x86_columns.h"
#include "tests/unit/unit.h"

static void open_columns(const struct buffer *columns, struct cursor *cursors)
{
	for (size_t i = 0; i < CHUNK_MAX_COLUMNS; i++)
		cursors[i] = cursor_make(columns[i].data, columns[i].len);
}

static void free_columns(struct buffer *columns)
{
	for (size_t i = 0; i < CHUNK_MAX_COLUMNS; i++)
		buffer_deinit(&columns[i]);
}

TEST(any_bytes_come_back_as_they_were)
{
	static const uint8_t telling[] = { 0xe8, 0xe9, 0x0f, 0x84, 0x8b, 0x05, 0xff, 0x25, 0 };
	uint64_t seed = 1;
	for (int round = 0; round < 2000; round++) {
		uint8_t code[64];
		const size_t size = unit_random(&seed) % sizeof(code);
		const uint64_t addr = unit_random(&seed);
		for (size_t i = 0; i < size; i++) {
			const uint64_t pick = unit_random(&seed);
			code[i] = pick & 256 ? telling[pick % sizeof(telling)] : pick;
		}
		struct buffer columns[CHUNK_MAX_COLUMNS] = { 0 };
		struct cursor cursors[CHUNK_MAX_COLUMNS];
		AUTO_BUFFER struct buffer back = { 0 };
		x86_columns_put(columns, addr, code, size);
		open_columns(columns, cursors);
		x86_columns_get(cursors, addr, size, &back);
		ck_assert(back.len == size && memcmp(back.data, code, size) == 0);
		for (size_t i = 0; i < CHUNK_MAX_COLUMNS; i++)
			ck_assert(!cursors[i].failed && cursors[i].pos == columns[i].len);
		free_columns(columns);
	}
}

TEST(two_calls_of_one_function_store_the_same_target)
{
	const uint8_t code[] = { 0xe8, 0xfb, 0, 0, 0, 0xe8, 0xf6, 0, 0, 0 };
	struct buffer columns[CHUNK_MAX_COLUMNS] = { 0 };
	x86_columns_put(columns, 0x401000, code, sizeof(code));
	ck_assert_uint_eq(columns[CODE_COLUMN_CALLS].len, 8);
	ck_assert_mem_eq(columns[CODE_COLUMN_CALLS].data, "\0\x40\x11\0\0\x40\x11\0", 8);
	free_columns(columns);
}

TEST(a_missing_target_shows_in_its_cursor)
{
	struct cursor cursors[CHUNK_MAX_COLUMNS] = { [COLUMN_BYTES] = cursor_make("\xe8", 1) };
	AUTO_BUFFER struct buffer back = { 0 };
	x86_columns_get(cursors, 0, 5, &back);
	ck_assert(cursors[CODE_COLUMN_CALLS].failed);
}
