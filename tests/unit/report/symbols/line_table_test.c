#include "libcommon/base/buffer.h"
#include "report/symbols/line_table.h"
#include "tests/unit/unit.h"

#include <dwarf.h>

static void put_sequence(struct buffer *out, uint64_t start, uint8_t size, uint8_t line)
{
	buffer_put(out, (uint8_t[]){ 0, 9, DW_LNE_set_address }, 3);
	buffer_put_uint(out, start, 8);
	buffer_put(out,
		   (uint8_t[]){ DW_LNS_advance_line, line - 1, DW_LNS_copy, DW_LNS_advance_pc, size,
				0, 1, DW_LNE_end_sequence },
		   8);
}

static struct buffer make_unit(void)
{
	static const char header[] = "\1\1\1\xfb\16\15\0\1\1\1\1\0\0\0\1\0\0\1src\0\0a.c\0\1\0\0";
	struct buffer unit = { 0 };
	buffer_put_uint(&unit, 0, 4);
	buffer_put_uint(&unit, 4, 2);
	buffer_put_uint(&unit, sizeof(header), 4);
	buffer_put(&unit, header, sizeof(header));
	put_sequence(&unit, 0, 100, 7);
	put_sequence(&unit, 64, 8, 42);
	memcpy(unit.data, &(uint32_t){ (uint32_t)unit.len - 4 }, 4);
	return unit;
}

static void load(struct line_table *table, const struct buffer *unit)
{
	const struct cursor none = cursor_make(NULL, 0);
	const struct line_sections sections = { cursor_make(unit->data, unit->len), none, none,
						32 };
	line_table_init(table, &sections, 0, "/build");
}

TEST(a_discarded_function_lends_no_line_to_the_code_at_its_addresses)
{
	AUTO_BUFFER struct buffer unit = make_unit();
	struct line_table table;
	struct strpool paths = { 0 };
	load(&table, &unit);
	const struct line_row *row = line_table_find(&table, 70);
	ck_assert(row && row->line == 42);
	ck_assert_str_eq(line_table_path(&table, row->file, &paths), "/build/src/a.c");
	ck_assert(!line_table_find(&table, 63) && !line_table_find(&table, 72));
	line_table_deinit(&table);
	strpool_deinit(&paths);
}

TEST(a_damaged_table_gives_no_row_from_beyond_the_address)
{
	uint64_t seed = 1;
	for (int round = 0; round < 5000; round++) {
		AUTO_BUFFER struct buffer unit = make_unit();
		unit.data[4] += round % 2;
		for (int i = 0; i < 3; i++)
			unit.data[4 + unit_random(&seed) % (unit.len - 4)] =
				(uint8_t)unit_random(&seed);
		struct line_table table;
		struct strpool paths = { 0 };
		load(&table, &unit);
		const struct line_row *row = line_table_find(&table, 70);
		ck_assert(!row ||
			  (row->elf_vaddr <= 70 && line_table_path(&table, row->file, &paths)));
		line_table_deinit(&table);
		strpool_deinit(&paths);
	}
}
