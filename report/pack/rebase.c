#include "report/pack/rebase.h"

#include "libcommon/base/text.h"

#define X86_KERNEL UINT64_C(0xffffffff81000000)
#define X86_MODULES UINT64_C(0xffffffffa0000000)
/* With KASLR, the kernel's image lies below this and its modules above. */
#define X86_IMAGE_END UINT64_C(0xffffffffc0000000)
#define ARM64_KERNEL UINT64_C(0xffff800008010000)
#define ARM64_MODULES UINT64_C(0xffff800004000000)

enum {
	PAGE = 4096,
	MEMBER_REACH = 64 << 10,
	IMAGE_REACH = 128 << 20, /* text, data and bss */
	/* Up to here a number is a per-CPU offset, and its negative an ordinary constant. */
	SMALL = 16 << 20,
};

uint64_t rebase_kernel_base(enum arch arch)
{
	return arch == ARCH_ARM64 ? ARM64_KERNEL : X86_KERNEL;
}

static uint64_t take_pages(uint64_t *next, uint64_t like, uint64_t size)
{
	const uint64_t start = *next + like % PAGE;
	*next = (start + MIN(size, (uint64_t)IMAGE_REACH) + PAGE) & ~(uint64_t)(PAGE - 1);
	return start;
}

bool rebase_text_addr(const struct rebase *rebase, uint32_t object, uint64_t addr, uint64_t *ret)
{
	const struct profile_object *it = &rebase->plan->profile->objects.data[object];
	*ret = rebase->bases.data[object] + (addr - it->runtime_addr);
	return it->runtime_addr && addr - it->runtime_addr <= MIN(it->size, (uint64_t)IMAGE_REACH);
}

static bool is_in_image(const struct rebase *rebase, uint64_t addr)
{
	const struct profile_object *kernel = rebase->kernel;
	return kernel && addr - kernel->runtime_addr < IMAGE_REACH &&
	       (kernel->arch != ARCH_X86_64 || addr < X86_IMAGE_END);
}

bool rebase_section_addr(const struct rebase *rebase, uint32_t object, uint64_t addr, uint64_t *ret)
{
	*ret = addr + rebase->kernel_slide;
	return (&rebase->plan->profile->objects.data[object] == rebase->kernel &&
		is_in_image(rebase, addr)) ||
	       rebase_text_addr(rebase, object, addr, ret);
}

static void place_item(const struct rebase *rebase, struct plan_item *item, uint64_t *next,
		       uint64_t *unknown_count)
{
	const struct profile_object *object = &rebase->plan->profile->objects.data[item->object];
	const uint64_t start = item->code.start;
	if (!object_kind_is_kernel(object->kind) || start < SMALL)
		return;
	if (object->kind == OBJECT_UNKNOWN_KERNEL)
		item->packed_start = ++*unknown_count;
	else if (object == rebase->kernel && is_in_image(rebase, start))
		item->packed_start = start + rebase->kernel_slide;
	else if (!rebase_text_addr(rebase, item->object, start, &item->packed_start))
		item->packed_start = take_pages(next, 0, item->code.size);
}

void rebase_init(struct rebase *rebase, struct plan *plan)
{
	const struct profile *profile = plan->profile;
	*rebase = (struct rebase){ .plan = plan };
	vec_resize(&rebase->bases, profile->objects.len);
	uint64_t next = X86_MODULES, unknown_count = 0;
	vec_for_each(object, &profile->objects)
		if (object->arch == ARCH_ARM64)
			next = ARM64_MODULES;
	for (size_t i = 0; i < profile->objects.len; i++) {
		const struct profile_object *object = &profile->objects.data[i];
		if (!plan->object_kept[i] || !object_kind_is_kernel(object->kind) ||
		    object_traits[object->kind].is_unknown || !object->runtime_addr)
			continue;
		if (object->kind == OBJECT_KERNEL && !rebase->kernel) {
			rebase->kernel = object;
			rebase->bases.data[i] =
				rebase_kernel_base(object->arch) + (uint16_t)object->runtime_addr;
			rebase->kernel_slide = rebase->bases.data[i] - object->runtime_addr;
		} else {
			/* A BPF program's place in its page is random too. */
			const uint64_t like =
				object->kind == OBJECT_MODULE ? object->runtime_addr : 0;
			rebase->bases.data[i] = take_pages(&next, like, object->size);
		}
	}
	vec_for_each(item, &plan->items)
		place_item(rebase, item, &next, &unknown_count);
}

void rebase_deinit(struct rebase *rebase)
{
	vec_deinit(&rebase->bases);
}

static uint64_t moved_with(const struct plan_item *item, uint64_t addr)
{
	return item->packed_start + (addr - item->code.start);
}

/* For an operand that counts from the PC, and so is surely an address. */
static bool move_target(const struct rebase *rebase, const struct plan_item *from, uint64_t addr,
			uint64_t *ret)
{
	const struct plan_item *target = addr - from->code.start < from->code.size
						 ? from
						 : plan_find_target(rebase->plan, from, addr);
	if (addr < SMALL)
		*ret = addr;
	else if (target)
		*ret = moved_with(target, addr);
	else if (rebase_text_addr(rebase, from->object, addr, ret))
		return true;
	else if (is_in_image(rebase, addr))
		*ret = addr + rebase->kernel_slide;
	else
		return false;
	return true;
}

static bool could_be_address(const struct instruction_constant *constant)
{
	const uint64_t value = constant->value;
	if (constant->size == 4)
		return (uint32_t)value >= (uint32_t)X86_KERNEL && -(uint32_t)value > SMALL;
	const bool is_mask = !(~value & (~value + 1));
	return value >> 56 == 0xff && -value > SMALL && !is_mask;
}

/*
 * Moving a number that only looks like an address would give the slide away to anyone who has the
 * vmlinux. So an address is only a symbol's exact one, one in the function itself, or one near the
 * start of a variable that is used as addresses are.
 */
static uint64_t move_constant(const struct rebase *rebase, const struct plan_item *from,
			      uint64_t value, bool is_used_as_address)
{
	if (value - from->code.start < from->code.size)
		return moved_with(from, value);
	const struct plan_item *target = plan_find_target(rebase->plan, from, value);
	const uint64_t reach =
		target && target->kind == SYMBOL_DATA && is_used_as_address ? MEMBER_REACH : 1;
	return target && value - target->code.start < reach ? moved_with(target, value)
							    : REBASE_BLANK;
}

/* Where in the instruction its displacement from the PC is, or -1 if that is not certain. */
static int find_displacement(const struct instruction *instruction, const uint8_t *bytes,
			     uint64_t addr)
{
	const uint32_t displacement = (uint32_t)(instruction->target - addr - instruction->size);
	int found = -1;
	for (int at = 1; at + 4 <= instruction->size; at++) {
		if (memcmp(bytes + at, &displacement, 4) != 0)
			continue;
		if (found >= 0)
			return -1;
		found = at;
	}
	return found;
}

static bool rebase_x86_target(const struct rebase *rebase, const struct plan_item *item,
			      const struct instruction *instruction, uint64_t addr, uint8_t *bytes)
{
	uint64_t target;
	if (!move_target(rebase, item, instruction->target, &target))
		target = REBASE_BLANK;
	if (target - moved_with(item, addr) == instruction->target - addr)
		return true;
	const int64_t displacement = (int64_t)(target - moved_with(item, addr) - instruction->size);
	const int at = find_displacement(instruction, bytes, addr);
	if (at < 0 || displacement != (int32_t)displacement)
		return false;
	memcpy(bytes + at, &displacement, 4);
	return true;
}

static bool rebase_x86(const struct rebase *rebase, const struct plan_item *item, uint64_t addr,
		       uint8_t *bytes, size_t size)
{
	struct disasm *decoder = plan_decoder(rebase->plan, item);
	struct instruction instruction;
	for (size_t at = 0; at < size; at += instruction.size) {
		disasm_decode(decoder, bytes + at, size - at, addr + at, &instruction);
		if (!instruction.known ||
		    (instruction.target_kind != TARGET_NONE &&
		     !rebase_x86_target(rebase, item, &instruction, addr + at, bytes + at)))
			return false;
		for (size_t i = 0; i < instruction.constant_count; i++) {
			const struct instruction_constant *constant = &instruction.constants[i];
			if (!could_be_address(constant))
				continue;
			const uint64_t value = move_constant(
				rebase, item, constant->value,
				constant->is_wide && text_starts_with_any(instruction.mnemonic,
									  "mov cmp lea push"));
			memcpy(bytes + at + constant->offset, &value, constant->size);
		}
	}
	return true;
}

static int64_t signed_field(uint32_t word, unsigned low, unsigned bits)
{
	return (int64_t)((uint64_t)(word >> low) << (64 - bits)) >> (64 - bits);
}

/* Whether what the instruction refers to keeps its distance. */
static bool moves_along(const struct rebase *rebase, const struct plan_item *item, uint64_t addr,
			int64_t distance)
{
	uint64_t target;
	return move_target(rebase, item, addr + (uint64_t)distance, &target) &&
	       target - moved_with(item, addr) == (uint64_t)distance;
}

static bool rebase_arm64_word(const struct rebase *rebase, const struct plan_item *item,
			      uint64_t addr, uint32_t *word)
{
	const bool sets_high_bits = (*word & 0x9fc00000) == 0x92c00000; /* movz, movn or movk */
	const bool loads_literal = (*word & 0x3b000000) == 0x18000000;
	const bool is_adrp = (*word & 0x9f000000) == 0x90000000;
	const bool is_adr = (*word & 0x9f000000) == 0x10000000;
	const bool is_branch = (*word & 0x7c000000) == 0x14000000; /* b or bl */
	/* The last test is for the upper half of a pointer that lies among the instructions. */
	if (sets_high_bits || loads_literal || *word >> 16 == 0xffff)
		return false;
	const int64_t adr_distance = signed_field(*word, 5, 19) * 4 + (*word >> 29 & 3);
	if (is_adrp)
		return (moved_with(item, addr) - addr) % PAGE == 0 &&
		       moves_along(rebase, item, addr, adr_distance * PAGE);
	if (is_adr)
		return moves_along(rebase, item, addr, adr_distance);
	if (!is_branch)
		return true;
	uint64_t target;
	if (!move_target(rebase, item, addr + (uint64_t)(signed_field(*word, 0, 26) * 4), &target))
		return false;
	const int64_t words = (int64_t)(target - moved_with(item, addr)) / 4;
	*word = (*word & 0xfc000000) | ((uint32_t)words & 0x03ffffff);
	return signed_field(*word, 0, 26) == words;
}

static bool rebase_arm64(const struct rebase *rebase, const struct plan_item *item, uint64_t addr,
			 uint8_t *bytes, size_t size)
{
	if (addr % 4 || size % 4)
		return false;
	for (size_t at = 0; at < size; at += 4) {
		uint32_t word;
		memcpy(&word, bytes + at, 4);
		if (!rebase_arm64_word(rebase, item, addr + at, &word))
			return false;
		memcpy(bytes + at, &word, 4);
	}
	return true;
}

bool rebase_code(const struct rebase *rebase, const struct plan_item *item, uint64_t addr,
		 uint8_t *bytes, size_t size)
{
	switch (rebase->plan->profile->objects.data[item->object].arch) {
	case ARCH_X86_64:
		return rebase_x86(rebase, item, addr, bytes, size);
	case ARCH_ARM64:
		return rebase_arm64(rebase, item, addr, bytes, size);
	default:
		return false;
	}
}

bool rebase_starts_instruction(const struct rebase *rebase, const struct plan_item *item,
			       const struct buffer *code, uint64_t offset)
{
	struct disasm *decoder = plan_decoder(rebase->plan, item);
	struct instruction instruction;
	size_t at = 0;
	for (; decoder && at < MIN(offset, code->len); at += instruction.size)
		disasm_decode(decoder, code->data + at, code->len - at, item->code.start + at,
			      &instruction);
	return at == offset;
}
