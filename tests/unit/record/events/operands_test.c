#include "libcommon/base/buffer.h"
#include "record/events/operands.h"
#include "tests/unit/unit.h"

#include <inttypes.h>

enum {
	SP = 0x7000
};

/*
 * The values in a sample where register N holds 0x1122334480ff0a00 + N, the frame pointer is 16
 * above the stack pointer, and the 32 bytes of the stack are 0xf0, 0xf1 and so on.
 */
static void expect(enum arch arch, const char *operands, const char *expected)
{
	uint64_t regs[33];
	uint8_t stack[32];
	for (size_t i = 0; i < ARRAY_SIZE(regs); i++)
		regs[i] = 0x1122334480ff0a00 + i;
	for (size_t i = 0; i < sizeof(stack); i++)
		stack[i] = (uint8_t)(0xf0 + i);
	regs[perf_sp_register(arch)] = SP;
	regs[arch == ARCH_ARM64 ? 29 : 6] = SP + 16;
	const struct perf_layout layout = { arch, .regs_intr_mask = (UINT64_C(1) << 33) - 1 };
	const struct perf_sample sample = { .intr_regs = (const uint8_t *)regs,
					    .user = { .stack = stack,
						      .stack_size = sizeof(stack) } };
	struct probe_site site;
	operands_parse(arch, operands, &site);
	AUTO_BUFFER struct buffer got = { 0 };
	for (uint32_t i = 0; i < site.argument_count; i++) {
		uint64_t value;
		buffer_put_text(&got, i ? " " : "");
		if (probe_argument_read(&site.arguments[i], &layout, &sample, &value))
			buffer_printf(&got, "%" PRIx64, value);
		else
			buffer_put_text(&got, "none");
	}
	ck_assert_str_eq(buffer_text(&got), expected);
}

TEST(a_register_is_cut_to_its_size_and_extended_by_its_sign)
{
	expect(ARCH_X86_64, "8@%rdi 4@%ebx -4@%ecx 2@%r9w 1@%ah 1@%r15b %rdx",
	       "1122334480ff0a05 80ff0a01 ffffffff80ff0a02 a11 a 17 1122334480ff0a03");
	expect(ARCH_ARM64, "8@x3 -4@x30 4@w1", "1122334480ff0a03 ffffffff80ff0a1e 80ff0a01");
}

TEST(a_constant_needs_no_register)
{
	expect(ARCH_X86_64, "-4@$-2 4@$-1 8@$0x10 1@$0", "fffffffffffffffe ffffffff 10 0");
	expect(ARCH_ARM64, "-4@-2 8@7 8@xzr", "fffffffffffffffe 7 0");
}

TEST(the_stack_is_read_by_either_pointer_and_only_within_the_copy)
{
	expect(ARCH_X86_64, "1@(%rsp) -2@2(%rsp) 1@-4(%rbp) 4@28(%rsp) 8@28(%rsp) 4@-20(%rbp)",
	       "f0 fffffffffffff3f2 fc f0e0d0c none none");
	expect(ARCH_ARM64, "1@[sp] 1@[sp, 9] 1@[x29, -1] 4@5", "f0 f9 ff 5");
}

TEST(what_a_sample_cannot_hold_is_missing_and_moves_no_other_argument)
{
	expect(ARCH_X86_64,
	       "8@-8(%rsp) 8@stock(%rip) 8@8(%rax) 8@(%rsp,%rax,8) 8f@%xmm0 8f@%rax 8@$sym 4@$010 "
	       "16@%rax 8@%fs:8 4@$3",
	       "none none none none none none none none none none 3");
	expect(ARCH_ARM64, "8@[x1, 8] 8@[sp, x1] 8@x31 8@v0 4@3", "none none none none 3");
}
