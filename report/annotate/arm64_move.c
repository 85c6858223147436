#include "report/annotate/move.h"

static uint32_t field(uint32_t word, unsigned low, unsigned count)
{
	return word >> low & ((1U << count) - 1);
}

static uint64_t signed_field(uint32_t word, unsigned low, unsigned count)
{
	const uint64_t sign = UINT64_C(1) << (count - 1);
	return (field(word, low, count) ^ sign) - sign;
}

/* Where 31 is the zero register. */
static uint8_t source(uint32_t word, unsigned low)
{
	return field(word, low, 5) == 31 ? MOVE_ZERO : (uint8_t)field(word, low, 5);
}

static uint32_t bit_of(uint32_t word, unsigned low)
{
	return (1U << field(word, low, 5)) & ~(1U << 31);
}

static struct move start_access(uint32_t word, uint32_t size, bool is_load, bool is_vector)
{
	const bool is_followed = size == 8 && !is_vector;
	return (struct move){
		.kind = !is_followed ? MOVE_OTHER
			: is_load    ? MOVE_LOAD
				     : MOVE_STORE,
		.to = source(word, 0),
		.from = source(word, 0),
		.other = source(word, 10),
		.memory = { .base = (uint8_t)field(word, 5, 5),
			    .index = MOVE_NO_REGISTER,
			    .size = (uint8_t)size,
			    .is_written = !is_load },
		.clobbered = is_load && !is_vector ? bit_of(word, 0) : 0,
	};
}

/* `mode` is 1 to step afterwards, and 3 to step first. */
static void set_offset(struct move *move, uint64_t offset, uint32_t mode)
{
	move->memory.offset = mode == 1 ? 0 : offset;
	move->base_step = mode & 1 ? (int32_t)offset : 0;
}

static struct move move_of_pair(uint32_t word)
{
	const bool is_vector = field(word, 26, 1), is_load = field(word, 22, 1);
	const uint32_t size = 4U << (is_vector ? field(word, 30, 2) : field(word, 31, 1));
	struct move move = start_access(word, size, is_load, is_vector);
	move.memory.is_pair = true;
	move.clobbered |= is_load && !is_vector ? bit_of(word, 10) : 0;
	set_offset(&move, signed_field(word, 15, 7) * size, field(word, 23, 2));
	return move;
}

static struct move move_of_single(uint32_t word)
{
	const bool is_vector = field(word, 26, 1);
	const uint32_t opcode = field(word, 22, 2),
		       size = is_vector && opcode & 2 ? 16 : 1U << field(word, 30, 2);
	const bool is_atomic = !field(word, 24, 1) && field(word, 21, 1) && !field(word, 10, 2);
	struct move move =
		start_access(word, size, is_atomic || (is_vector ? opcode & 1 : opcode), is_vector);
	if (is_atomic) {
		move.memory.is_written = true;
	} else if (size == 8 && !is_vector && opcode >= 2) { /* prfm */
		move.kind = MOVE_OTHER;
		move.clobbered = 0;
	}
	if (field(word, 24, 1)) {
		move.memory.offset = (uint64_t)field(word, 10, 12) * size;
	} else if (!field(word, 21, 1)) {
		set_offset(&move, signed_field(word, 12, 9), field(word, 10, 2));
	} else if (!is_atomic) {
		move.memory.index = source(word, 16);
		move.memory.scale = field(word, 12, 1) ? (uint8_t)size : 1;
	}
	return move;
}

/* ldxr, stlr, cas and the like. */
static struct move move_of_ordered(uint32_t word)
{
	const bool is_plain = !field(word, 21, 1), is_load = is_plain && field(word, 22, 1);
	struct move move = start_access(word, 1U << field(word, 30, 2), is_load, false);
	if (!is_plain) {
		move.kind = MOVE_OTHER;
		move.clobbered = bit_of(word, 16) |
				 (field(word, 23, 1) ? 0
						     : bit_of(word, 16) << 1 | bit_of(word, 0) |
							       bit_of(word, 10));
		move.memory.size = field(word, 23, 1) ? move.memory.size : 16;
	} else if (!is_load && !field(word, 23, 1)) {
		move.clobbered = bit_of(word, 16);
	}
	move.clobbered &= ~(1U << 31);
	return move;
}

static struct move move_of_system(uint32_t word)
{
	if ((word & 0xffffffe0) == 0xd5384100) /* mrs of sp_el0 */
		return (struct move){ MOVE_CURRENT, .to = source(word, 0) };
	if ((word & 0xffffffe0) == 0xd538d080 || (word & 0xffffffe0) == 0xd53cd040) /* of tpidr */
		return (struct move){ MOVE_CPU_OFFSET, .to = source(word, 0) };
	if ((word & 0xfffffc1f) == 0xd63f0000) /* blr */
		return (struct move){ .to = source(word, 5) };
	if ((word & 0xffe0001f) == 0xd4200000) /* brk */
		return (struct move){ .kind = MOVE_TRAP };
	return (struct move){ .clobbered =
				      (word & 0xffe00000) == 0xd5200000 ? bit_of(word, 0) : 0 };
}

struct move move_of_arm64(uint32_t word, uint64_t addr)
{
	const uint8_t to = source(word, 0), rd = (uint8_t)field(word, 0, 5),
		      rn = (uint8_t)field(word, 5, 5);
	const uint64_t distance = signed_field(word, 5, 19) * 4 + field(word, 29, 2);
	const uint64_t immediate = (uint64_t)field(word, 10, 12) << 12 * field(word, 22, 1);
	const uint64_t moved = (uint64_t)field(word, 5, 16) << 16 * field(word, 21, 2);
	if ((word & 0x3a000000) == 0x28000000)
		return move_of_pair(word);
	if ((word & 0x3a000000) == 0x38000000)
		return move_of_single(word);
	if ((word & 0x3f000000) == 0x08000000)
		return move_of_ordered(word);
	if ((word & 0x1c000000) == 0x14000000)
		return move_of_system(word);
	if ((word & 0x1f000000) == 0x10000000) /* adrp and adr */
		return (struct move){ MOVE_SET, to,
				      .number = word >> 31 ? (addr & ~UINT64_C(0xfff)) +
								     (distance << 12)
							   : addr + distance };
	if ((word & 0xbf800000) == 0x91000000) /* add and sub */
		return (struct move){ MOVE_COPY, rd, rn,
				      .number = field(word, 30, 1) ? -immediate : immediate };
	if ((word & 0x7f800000) == 0x52800000 || (word & 0xff800000) == 0x92800000) /* movz, movn */
		return (struct move){ MOVE_SET, to, .number = field(word, 30, 1) ? moved : ~moved };
	if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
		return (struct move){ MOVE_COPY, to, .from = source(word, 16) };
	if ((word & 0xffe00000) == 0x8b000000) /* add of a register, which a shift makes an index */
		return (struct move){ MOVE_SUM, to, source(word, 5),
				      .other = field(word, 10, 6) ? MOVE_NO_REGISTER
								  : source(word, 16) };
	if ((word & 0xffe00000) == 0x8b200000)
		return (struct move){ MOVE_SUM, rd, rn, .other = MOVE_NO_REGISTER };
	if ((word & 0xffe00c00) == 0x9a800000) /* csel */
		return (struct move){ MOVE_EITHER, to, source(word, 5), .other = source(word, 16) };
	if ((word & 0x1fe00000) == 0x1a400000) /* ccmp, whose low bits are flags */
		return (struct move){ 0 };
	const bool can_set_sp = (word & 0x3f000000) == 0x11000000 ||
				(word & 0x3fe00000) == 0x0b200000 ||
				((word & 0x1f800000) == 0x12000000 && field(word, 29, 2) != 3);
	const bool is_access = (word & 0x0a000000) == 0x08000000;
	return (struct move){ .clobbered = (can_set_sp ? 1U << rd : bit_of(word, 0)) |
					   (is_access ? bit_of(word, 5) : 0) };
}
