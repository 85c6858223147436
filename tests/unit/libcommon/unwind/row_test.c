/* libdw is the independent oracle for our CFI interpreter. */
#include "libcommon/elf/sections.h"
#include "libcommon/unwind/rule.h"
#include "tests/unit/binaries.h"
#include "tests/unit/unit.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <unistd.h>

static bool same_cfa(Dwarf_Frame *frame, const struct row *row)
{
	Dwarf_Op *ops;
	size_t count;
	if (dwarf_frame_cfa(frame, &ops, &count) || !count)
		return false;
	if (row->cfa.kind == LOCATION_IS_EXPRESSION)
		return ops[0].atom == row->cfa.expression[0];
	return count == 1 && ops[0].number == row->cfa_register &&
	       ops[0].number2 == row->cfa_offset;
}

static bool same_location(Dwarf_Frame *frame, int number, const struct location *location)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	if (dwarf_frame_register(frame, number, room, &ops, &count))
		return false;
	switch (location->kind) {
	case LOCATION_UNSPECIFIED:
		return !count;
	case LOCATION_SAME:
		return !count && !ops;
	case LOCATION_UNDEFINED:
		return !count && ops;
	case LOCATION_AT_OFFSET:
		return count == (location->offset ? 2 : 1) && ops[0].atom == DW_OP_call_frame_cfa &&
		       (count == 1 || ops[1].number == location->offset);
	case LOCATION_IN_REGISTER:
		return count == 1 && ops[0].number == location->number;
	case LOCATION_AT_EXPRESSION:
		return count > 1 && ops[1].atom == location->expression[0];
	default:
		return count && ops[count - 1].atom == DW_OP_stack_value;
	}
}

static bool same_row(Dwarf_Frame *frame, const struct row *row, const struct abi *abi)
{
	bool same = same_cfa(frame, row) &&
		    dwarf_frame_info(frame, NULL, NULL, NULL) == row->return_register;
	for (int number = 0; number < abi->register_count; number++)
		same &= number == abi->sp || same_location(frame, number, &row->registers[number]);
	return same;
}

static struct unwind_table *load_without_hdr(struct binary *binary)
{
	struct object_info info = { 0 };
	binary_describe(binary, &info);
	struct cfi_section sections[CFI_KIND_COUNT] = { 0 };
	assert_ok(binary_read_cfi(binary, CFI_EH_FRAME, &sections[CFI_EH_FRAME]));
	return unwind_table_create(&info, sections);
}

/* Returns the number of addresses that have a row. */
static size_t compare_with_libdw(const char *path, uint64_t stride)
{
	struct binary *binary = binaries_open(path);
	struct unwind_table *tables[] = { unwind_table_load(binary), load_without_hdr(binary) };
	unwind_table_set_code(tables[0], (struct code_reader){ 0 });
	const int fd = open(path, O_RDONLY);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	size_t rows = 0;
	vec_for_each(segment, &binary_layout(binary)->segments) {
		for (uint64_t at = 0; segment->executable && at < segment->file_size;
		     at += stride) {
			Dwarf_Frame *frame = NULL;
			dwarf_cfi_addrframe(cfi, segment->elf_vaddr + at, &frame);
			for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
				struct row row;
				uint64_t decoded = 0;
				const bool found = unwind_table_row(
					tables[i],
					rule_query(segment->file_offset + at, false, METHOD_BEST),
					&(struct inquiry){ &decoded }, &row);
				if (found != !!frame ||
				    (found && !same_row(frame, &row, unwind_table_abi(tables[i]))))
					ck_abort_msg("%s at %#lx", path, segment->elf_vaddr + at);
			}
			rows += !!frame;
			free(frame);
		}
	}
	dwarf_cfi_end(cfi);
	elf_end(elf);
	close(fd);
	unwind_table_destroy(tables[0]);
	unwind_table_destroy(tables[1]);
	binary_destroy(binary);
	return rows;
}

TEST(rows_equal_libdws_with_and_without_the_header)
{
	ck_assert_uint_gt(compare_with_libdw(binaries_libc_path(), 13), 50000);
	ck_assert_uint_gt(compare_with_libdw("/proc/self/exe", 13), 1000);
}

#ifdef __x86_64__
TEST(rows_equal_libdws_for_i386_and_arm64)
{
	ck_assert_uint_gt(compare_with_libdw("/usr/lib32/libc.so.6", 61), 10000);
	ck_assert_uint_gt(compare_with_libdw("/usr/aarch64-linux-gnu/lib/libc.so.6", 44), 10000);
}
#endif
