/*
 * Reduces A64 instructions to operations, by the encoding groups of the architecture's manual.
 * capstone 4 is no help here: it rejects retaa, the LSE atomics and all of SVE.
 */
#include "libcommon/unwind/cfi.h"
#include "libcommon/unwind/code/operation.h"

enum {
	IP0 = 16,
	IP1 = 17,
	LR = 30,
	SP = 31, /* or the zero register, by context */
	WORD = 8,
};

#define NOP UINT32_C(0xd503201f)

static uint32_t bits(uint32_t code, unsigned high, unsigned low)
{
	return code >> low & ((UINT32_C(2) << (high - low)) - 1);
}

static bool bit(uint32_t code, unsigned position)
{
	return code >> position & 1;
}

static int32_t signed_bits(uint32_t code, unsigned high, unsigned low)
{
	return (int32_t)cfi_sign_extend(bits(code, high, low), high - low + 1);
}

/* For a field in which 31 is the zero register. */
static void clobber(unsigned number, struct operation *ret)
{
	if (number != SP)
		ret->clobbered |= UINT32_C(1) << number;
}

static void reduce_wide_move(uint32_t code, struct operation *ret)
{
	const unsigned to = bits(code, 4, 0), half = bits(code, 22, 21), kind = bits(code, 30, 29);
	const uint32_t number = bits(code, 20, 5);
	if (to == SP || half > 1 || (half && number > INT16_MAX) || (kind == 3 && !half) ||
	    (!kind && !bit(code, 31)))
		clobber(to, ret);
	else if (kind == 3)
		operation_add(ret, EFFECT_HIGH_HALF, to, 0, (int32_t)number);
	else
		operation_add(ret, EFFECT_CONSTANT, to, 0,
			      (int32_t)(kind ? number << 16 * half : ~(number << 16 * half)));
}

static void reduce_immediate(uint32_t code, struct operation *ret)
{
	const unsigned to = bits(code, 4, 0), group = bits(code, 25, 23);
	const bool is_sum = group == 2;
	const bool may_write_sp = (is_sum && !bit(code, 29)) || (group == 3 && !bit(code, 22)) ||
				  (group == 4 && bits(code, 30, 29) != 3);
	if (to == SP && !may_write_sp)
		return;
	const int32_t number = (int32_t)(bits(code, 21, 10) << (bit(code, 22) ? 12 : 0));
	if (is_sum && bit(code, 31))
		operation_add(ret, EFFECT_SET, to, bits(code, 9, 5),
			      bit(code, 30) ? -number : number);
	else if (group == 5)
		reduce_wide_move(code, ret);
	else
		ret->clobbered = UINT32_C(1) << to;
}

static void reduce_registers(uint32_t code, struct operation *ret)
{
	const unsigned to = bits(code, 4, 0), first = bits(code, 9, 5), second = bits(code, 20, 16);
	const bool is_extended_sum = bits(code, 28, 21) == 0x59;
	const bool is_plain_sum = bit(code, 31) && second != SP &&
				  (is_extended_sum ? bit(code, 14) && !bits(code, 12, 10)
						   : bits(code, 28, 21) == 0x58 &&
							     !bits(code, 15, 10) && first != SP);
	const bool sets_only_flags =
		bits(code, 28, 21) == 0xd2 || (bits(code, 28, 21) == 0xd0 && bits(code, 15, 10));
	const bool only_signs = bits(code, 31, 16) == 0xdac1;
	if (to == SP && (!is_extended_sum || bit(code, 29))) {
		if (is_plain_sum && first == SP && bit(code, 30))
			operation_add(ret, EFFECT_COMPARE, SP, second, 0);
	} else if (is_plain_sum) {
		operation_add(ret, bit(code, 30) ? EFFECT_SUBTRACT : EFFECT_ADD, to, first,
			      (int32_t)second);
	} else if ((code & 0xffe0ffe0) == 0xaa0003e0 && second != SP) {
		operation_add(ret, EFFECT_SET, to, second, 0);
	} else if (!sets_only_flags && !only_signs) {
		ret->clobbered = UINT32_C(1) << to;
	}
}

/* A load or store of one or two registers at a base plus a constant. */
struct access {
	unsigned registers[2];
	size_t count;
	int32_t size; /* of each */
	int32_t offset;
	int32_t writeback;
	bool is_load;
	bool is_general;
};

static void reduce_access(uint32_t code, const struct access *access, struct operation *ret)
{
	const unsigned base = bits(code, 9, 5);
	for (size_t done = 0; done < access->count; done++) {
		/* A load into the base comes last. */
		const size_t i = access->registers[0] == base ? access->count - 1 - done : done;
		const unsigned number = access->registers[i];
		const bool is_followed = access->is_general && access->size == WORD && number != SP;
		const int32_t offset = access->offset + (int32_t)i * access->size;
		if (!access->is_load)
			operation_add(ret, EFFECT_STORE, base, is_followed ? number : OPERAND_OTHER,
				      offset);
		else if (is_followed)
			operation_add(ret, EFFECT_LOAD, number, base, offset);
		else if (access->is_general)
			clobber(number, ret);
	}
	if (access->writeback)
		operation_add(ret, EFFECT_SET, base, base, access->writeback);
}

static void reduce_pair(uint32_t code, struct operation *ret)
{
	const unsigned kind = bits(code, 31, 30), mode = bits(code, 24, 23);
	const bool is_vector = bit(code, 26), is_load = bit(code, 22);
	const bool stores_tags = !is_vector && kind == 1 && !is_load;
	const int32_t size = is_vector ? 4 << kind : kind == 2 || stores_tags ? WORD : 4;
	const int32_t offset = signed_bits(code, 21, 15) * (stores_tags ? 16 : size);
	reduce_access(code,
		      &(struct access){ .registers = { bits(code, 4, 0), bits(code, 14, 10) },
					.count = 2,
					.size = size,
					.offset = mode == 1 ? 0 : offset,
					.writeback = mode & 1 ? offset : 0,
					.is_load = is_load,
					.is_general = !is_vector },
		      ret);
}

static void reduce_single(uint32_t code, struct operation *ret)
{
	const unsigned kind = bits(code, 23, 22), mode = bits(code, 11, 10);
	const bool is_vector = bit(code, 26);
	struct access access = { .registers = { bits(code, 4, 0) },
				 .count = 1,
				 .size = is_vector && kind & 2 ? 16 : 1 << bits(code, 31, 30),
				 .is_load = is_vector ? kind & 1 : kind,
				 .is_general = !is_vector };
	const bool is_prefetch = !is_vector && access.size == WORD && kind == 2;
	if (!bit(code, 24) && bit(code, 21)) {
		/* An atomic operation, an offset in a register, or an authenticated base. */
		if (!is_vector && (mode != 2 || (access.is_load && !is_prefetch)))
			clobber(access.registers[0], ret);
		if (mode == 3)
			ret->clobbered |= UINT32_C(1) << bits(code, 9, 5);
		return;
	}
	if (bit(code, 24)) {
		access.offset = (int32_t)bits(code, 21, 10) * access.size;
	} else {
		access.offset = mode == 1 ? 0 : signed_bits(code, 20, 12);
		access.writeback = mode & 1 ? signed_bits(code, 20, 12) : 0;
	}
	if (!is_prefetch)
		reduce_access(code, &access, ret);
}

/* ld1 and its like write no general register, but can advance their base. */
static void reduce_structures(uint32_t code, struct operation *ret)
{
	static const uint8_t counts[16] = {
		[0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2
	};
	const unsigned base = bits(code, 9, 5);
	if (bit(code, 23) && !bit(code, 24) && bits(code, 20, 16) == SP)
		operation_add(ret, EFFECT_SET, base, base,
			      counts[bits(code, 15, 12)] * (bit(code, 30) ? 16 : 8));
	else if (bit(code, 23))
		ret->clobbered = UINT32_C(1) << base;
}

static void reduce_exclusive(uint32_t code, struct operation *ret)
{
	const unsigned status = bits(code, 20, 16);
	const bool is_ordered = bit(code, 23), is_pair = bit(code, 21);
	if (is_pair && (is_ordered || !bit(code, 31))) { /* compare and swap */
		clobber(status, ret);
		clobber(is_ordered ? status : status | 1, ret);
	} else if (bit(code, 22)) {
		clobber(bits(code, 4, 0), ret);
		clobber(is_pair ? bits(code, 14, 10) : SP, ret);
	} else if (!is_ordered) {
		clobber(status, ret);
	}
}

/* Literals, memory tags, block copies, and the loads that acquire at an offset. */
static void reduce_other_access(uint32_t code, struct operation *ret)
{
	const unsigned to = bits(code, 4, 0), base = bits(code, 9, 5), mode = bits(code, 11, 10);
	if (!bit(code, 24)) {
		if (!bit(code, 26) && bits(code, 31, 30) != 3)
			clobber(to, ret);
	} else if (bit(code, 21) && mode) {
		if (mode & 1)
			operation_add(ret, EFFECT_SET, base, base, 16 * signed_bits(code, 20, 12));
	} else if (mode == 1) {
		clobber(to, ret);
		clobber(base, ret);
		clobber(bits(code, 20, 16), ret);
	} else if (bits(code, 23, 22) && !bit(code, 26)) {
		clobber(to, ret);
	}
}

static void reduce_memory(uint32_t code, struct operation *ret)
{
	const unsigned group = bits(code, 29, 28);
	if (group == 3)
		reduce_single(code, ret);
	else if (group == 2)
		reduce_pair(code, ret);
	else if (group == 1)
		reduce_other_access(code, ret);
	else if (bit(code, 26))
		reduce_structures(code, ret);
	else
		reduce_exclusive(code, ret);
}

static void reduce_indirect(uint32_t code, struct operation *ret)
{
	const unsigned through = bits(code, 9, 5);
	switch (bits(code, 23, 21)) {
	case 0:
		/* The ABI keeps these two for the linker's veneers, and so for tail calls. */
		ret->transfer =
			through == IP0 || through == IP1 ? TRANSFER_LINKED : TRANSFER_INDIRECT;
		ret->link = LR;
		break;
	case 1:
		ret->transfer = TRANSFER_CALL;
		break;
	case 2:
		ret->transfer = TRANSFER_RETURN;
		ret->link = (uint8_t)(bit(code, 11) ? LR : through);
		break;
	default:
		ret->transfer = TRANSFER_TRAP;
	}
}

static void reduce_control(uint32_t code, uint64_t elf_vaddr, struct operation *ret)
{
	if (bits(code, 30, 26) == 0x05) {
		ret->transfer = bit(code, 31) ? TRANSFER_CALL : TRANSFER_JUMP;
		ret->target = elf_vaddr + (uint64_t)(4 * (int64_t)signed_bits(code, 25, 0));
	} else if (bits(code, 30, 26) == 0x0d || bits(code, 31, 24) == 0x54) {
		const unsigned high = bits(code, 30, 25) == 0x1b ? 18 : 23;
		ret->transfer = TRANSFER_BRANCH;
		ret->target = elf_vaddr + (uint64_t)(4 * (int64_t)signed_bits(code, high, 5));
	} else if (bits(code, 31, 25) == 0x6b) {
		reduce_indirect(code, ret);
	} else if ((code & 0xffe0001f) == 0xd4000001) {
		ret->transfer = TRANSFER_SYSCALL;
		clobber(0, ret);
	} else if (bits(code, 31, 22) != 0x354) {
		ret->transfer = TRANSFER_TRAP;
	} else if (code == NOP) {
		ret->transfer = TRANSFER_PADDING;
	} else if (bit(code, 21)) { /* reads a system register */
		clobber(bits(code, 4, 0), ret);
	}
	if (ret->transfer == TRANSFER_CALL)
		clobber(LR, ret);
}

static void reduce_vector(uint32_t code, struct operation *ret)
{
	const unsigned conversion = bits(code, 18, 16);
	const bool converts = bits(code, 30, 24) == 0x1e && (!bit(code, 21) || !bits(code, 15, 10));
	const bool moves_lane = (code & 0xbfe0ec00) == 0x0e002c00;
	if (moves_lane || (converts && conversion != 2 && conversion != 3 && conversion != 7))
		clobber(bits(code, 4, 0), ret);
}

static void reduce_scalable(uint32_t code, struct operation *ret)
{
	const bool adds_length = (code & 0xffa0f000) == 0x04205000;
	const bool counts = (code & 0xffa0f000) == 0x04a05000 ||
			    (code & 0xff20e000) == 0x0420e000 ||
			    (code & 0xff3fc000) == 0x25208000 || (code & 0xff38f800) == 0x25288800;
	const bool extracts = (code & 0xff2ee000) == 0x0520a000;
	if (adds_length)
		ret->clobbered = UINT32_C(1) << bits(code, 4, 0);
	else if (counts || extracts)
		clobber(bits(code, 4, 0), ret);
}

bool arm64_decode(const uint8_t *bytes, size_t size, uint64_t elf_vaddr, struct operation *ret)
{
	struct cursor cursor = cursor_make(bytes, size);
	const uint32_t code = cursor_u32(&cursor);
	const unsigned group = bits(code, 28, 25);
	if (cursor.failed || elf_vaddr % sizeof(code) || group == 1 || group == 3)
		return false;
	*ret = (struct operation){ .size = sizeof(code) };
	if (group >> 1 == 4)
		reduce_immediate(code, ret);
	else if (group >> 1 == 5)
		reduce_control(code, elf_vaddr, ret);
	else if ((group & 5) == 4)
		reduce_memory(code, ret);
	else if ((group & 7) == 5)
		reduce_registers(code, ret);
	else if ((group & 7) == 7)
		reduce_vector(code, ret);
	else if (group == 2)
		reduce_scalable(code, ret);
	else if (!bit(code, 31)) /* the rest are matrix instructions */
		ret->transfer = TRANSFER_TRAP;
	return true;
}
