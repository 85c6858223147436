#include "report/annotate/disasm.h"

#include "libcommon/base/alloc.h"
#include "tests/unit/unit.h"

#include <string.h>

#define CODE(bytes) (const uint8_t *)(bytes), sizeof(bytes) - 1

static struct instruction decode(enum arch arch, enum syntax syntax, const uint8_t *bytes,
				 size_t size)
{
	struct disasm *disasm = disasm_create(arch, syntax);
	struct instruction instruction;
	disasm_decode(disasm, bytes, size, 0x10000, &instruction);
	disasm_destroy(disasm);
	return instruction;
}

/* The names and sizes in these tables are objdump's, or the vendors' manuals' for the newest. */
TEST(x86_instructions_that_capstone_4_gets_wrong_have_their_names_and_sizes)
{
	static const struct {
		const uint8_t *bytes;
		size_t size;
		const char *name;
	} cases[] = {
		{ CODE("\xc5\xfb\x93\xc0"), "kmovd" },
		{ CODE("\x62\xf3\x7d\x20\x3f\x07\x00"), "vpcmp" },
		{ CODE("\x62\xb2\x75\x20\x26\xc1"), "vptestmb" },
		{ CODE("\x0f\x01\xee"), "rdpkru" },
		{ CODE("\x0f\x01\xe8"), "serialize" },
		{ CODE("\x66\x0f\xae\xf1"), "tpause" },
		{ CODE("\x0f\x01\xfa"), "monitorx" },
		{ CODE("\x0f\x01\xfc"), "clzero" },
		{ CODE("\x66\x0f\x38\xf8\x02"), "movdir64b" },
		{ CODE("\x66\x0f\x01\xcc"), "tdcall" },
		{ CODE("\x0f\xb9\xcc"), "ud1" },
		{ CODE("\xf3\x0f\xc7\xf8"), "rdpid" },
		{ CODE("\xf3\x0f\xae\xf0"), "umonitor" },
		{ CODE("\xf3\x0f\x01\xca"), "eretu" },
		{ CODE("\x66\x0f\x01\xcf"), "seamcall" },
		{ CODE("\xf3\x0f\x01\xd9"), "vmgexit" },
		{ CODE("\xf3\x0f\x1e\xfa"), "endbr64" },
		{ CODE("\xf0\x48\xff\x4f\x38"), "lock dec" },
		{ CODE("\x3e\x48\xff\x4f\x38"), "ds dec" },
		{ CODE("\x3e\xff\xe0"), "notrack jmp" },
		{ CODE("\x2e\xe8\x00\x00\x00\x00"), "cs call" },
	};
	for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
		const struct instruction it = decode(ARCH_X86_64, i % 2 ? SYNTAX_INTEL : SYNTAX_ATT,
						     cases[i / 2].bytes, cases[i / 2].size);
		ck_assert_msg(strncmp(it.mnemonic, cases[i / 2].name, strlen(cases[i / 2].name)) ==
				      0,
			      "%s became %s", cases[i / 2].name, it.mnemonic);
		ck_assert_uint_eq(it.size, cases[i / 2].size);
	}
}

TEST(x86_has_both_syntaxes_and_both_widths)
{
	ck_assert_str_eq(decode(ARCH_X86_64, SYNTAX_ATT, CODE("\x48\x89\xe5")).operands,
			 "%rsp, %rbp");
	ck_assert_str_eq(decode(ARCH_X86_64, SYNTAX_INTEL, CODE("\x48\x89\xe5")).operands,
			 "rbp, rsp");
	ck_assert_str_eq(decode(ARCH_I386, SYNTAX_INTEL, CODE("\x48\x89\xe5")).mnemonic, "dec");
}

TEST(absolute_constants_are_located_and_relative_ones_are_targets)
{
	const struct instruction store = decode(
		ARCH_X86_64, SYNTAX_ATT, CODE("\x48\xc7\x05\x10\x00\x00\x00\x00\x00\x00\x81"));
	ck_assert_int_eq(store.target_kind, TARGET_DATA);
	ck_assert_uint_eq(store.target, 0x10000 + 11 + 0x10);
	ck_assert_uint_eq(store.constant_count, 1);
	ck_assert_uint_eq(store.constants[0].offset, 7);
	ck_assert_uint_eq(store.constants[0].value, 0xffffffff81000000);
}

TEST(arm64_atomics_and_pointer_authentication_have_names)
{
	static const struct {
		uint32_t word;
		const char *text;
	} cases[] = {
		{ 0xf8e10001, "ldaddal x1, x1, [x0]" },
		{ 0xb821001f, "stadd w1, [x0]" },
		{ 0x88e07c41, "casa w0, w1, [x2]" },
		{ 0x38208020, "swpb w0, w0, [x1]" },
		{ 0xf8bfc020, "ldapr x0, [x1]" },
		{ 0x4860fc82, "caspal x0, x1, x2, x3, [x4]" },
		{ 0xd503233f, "paciasp " },
		{ 0xd503245f, "bti c" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct instruction it =
			decode(ARCH_ARM64, SYNTAX_ATT, (const uint8_t *)&cases[i].word, 4);
		AUTO_FREE char *text = xasprintf("%s %s", it.mnemonic, it.operands);
		ck_assert_str_eq(text, cases[i].text);
	}
}

TEST(an_arm64_address_built_in_two_steps_is_a_target_until_its_register_changes)
{
	/* adrp x0, +0x1000; add x1, x0, #0x10; mov x0, #1; add x1, x0, #0x10 */
	static const uint32_t words[] = { 0xb0000000, 0x91004001, 0xd2800020, 0x91004001 };
	struct disasm *disasm = disasm_create(ARCH_ARM64, SYNTAX_ATT);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		struct instruction it;
		disasm_decode(disasm, (const uint8_t *)&words[i], 4, 0x10100 + 4 * i, &it);
		ck_assert_uint_eq(it.target, i == 1 ? 0x11010 : 0);
	}
	disasm_destroy(disasm);
}

TEST(random_bytes_always_decode_to_something_within_their_bounds)
{
	uint64_t seed = 1;
	for (enum arch arch = ARCH_X86_64; arch < ARCH_COUNT; arch++) {
		struct disasm *disasm =
			disasm_create(arch, arch == ARCH_I386 ? SYNTAX_INTEL : SYNTAX_ATT);
		for (int i = 0; i < 50000; i++) {
			const uint64_t noise[2] = { unit_random(&seed), unit_random(&seed) };
			const size_t size = 1 + unit_random(&seed) % sizeof(noise);
			AUTO_FREE uint8_t *bytes = xmemdup(noise, size);
			struct instruction it;
			disasm_decode(disasm, bytes, size, noise[1] << 2, &it);
			if (!it.size || it.size > size || !*it.mnemonic)
				ck_abort_msg("round %d of %s", i, arch_name(arch));
		}
		disasm_destroy(disasm);
	}
}
