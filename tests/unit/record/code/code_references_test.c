#include "libcommon/base/buffer.h"
#include "record/code/code_references.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>

static void note_target(void *context, uint64_t target)
{
	buffer_printf(context, "%" PRIx64 " ", target);
}

static void assert_targets(enum arch arch, const void *code, size_t size, const char *expected)
{
	AUTO_BUFFER struct buffer found = { 0 };
	references_scan(arch, 0x10000, code, size, note_target, &found);
	ck_assert_str_eq(buffer_text(&found), expected);
}

TEST(x86_branches_and_operands_that_leave_the_code_are_found)
{
	static const uint8_t code[] = {
		0xe8, 0xfb, 0x0f, 0x00, 0x00,		  /* call 0x11000 */
		0x0f, 0x84, 0xf0, 0xff, 0xff, 0xff,	  /* je 0xfffb */
		0x80, 0x3d, 0x00, 0x20, 0x00, 0x00, 0x01, /* cmpb $1, 0x12012 */
		0xe9, 0xee, 0xff, 0xff, 0xff,		  /* jmp 0x10005 */
	};
	assert_targets(ARCH_X86_64, code, sizeof(code), "11000 fffb 12012 ");
	assert_targets(ARCH_I386, code, sizeof(code), "11000 fffb ");
	assert_targets(ARCH_X86_64, code, 4, "");
}

TEST(an_x86_reference_is_found_wherever_it_lies)
{
	static const uint8_t forms[][6] = { { 0x90, 0xe8, 0, 0x10 },
					    { 0x0f, 0x84, 0, 0x10 },
					    { 0x8b, 0x3d, 0, 0x10 } };
	for (size_t form = 0; form < ARRAY_SIZE(forms); form++)
		for (size_t size = 6; size < 40; size++)
			for (size_t at = 0; at + 6 <= size; at++) {
				AUTO_FREE uint8_t *code = memset(xmalloc(size), 0x90, size);
				char expected[20];
				memcpy(code + at, forms[form], 6);
				snprintf(expected, sizeof(expected), "%zx ", 0x11000 + at + 6);
				assert_targets(ARCH_X86_64, code, size, expected);
			}
}

TEST(arm64_branches_and_page_relative_operands_are_found)
{
	static const uint32_t code[] = {
		0x94000400, /* bl 0x11000 */
		0xb4ffffc0, /* cbz x0, 0xfffc */
		0xd0000001, /* adrp x1, 0x12000 */
		0x91004022, /* add x2, x1, #0x10 */
		0xf9400c23, /* ldr x3, [x1, #0x18] */
		0xf9400c83, /* ldr x3, [x4, #0x18] */
	};
	assert_targets(ARCH_ARM64, code, sizeof(code), "11000 fffc 12010 12018 ");
}

TEST(a_cold_part_leads_to_its_function_unless_two_share_the_name)
{
	static const char *const names[] = { "read", "read_all", "read_all.cold.1",
					     "twin", "twin",	 "twin.cold" };
	struct symtab symtab = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		symtab_add(&symtab,
			   &(struct symbol){ .start = i + 1, .size = 1, .name = names[i] });
	symtab_freeze(&symtab);
	ck_assert_ptr_eq(references_find_hot_part(&symtab, symtab_find(&symtab, 3)),
			 symtab_find(&symtab, 2));
	ck_assert_ptr_null(references_find_hot_part(&symtab, symtab_find(&symtab, 2)));
	ck_assert_ptr_null(references_find_hot_part(&symtab, symtab_find(&symtab, 6)));
	symtab_deinit(&symtab);
}
