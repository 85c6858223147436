#include "format/x86_columns.h"

#include "format/layout.h"

/* A displacement follows a byte if its bits, and those of the byte before it, have one in common.
 */
enum operand {
	OPERAND_CALL = 1 << 0,
	OPERAND_JUMP = 1 << 1,
	OPERAND_BRANCH = 1 << 2,
	OPERAND_DATA = 1 << 3,
};

static const uint8_t operands_of_byte[256] = {
	[0xe8] = OPERAND_CALL, [0xe9] = OPERAND_JUMP, [0x80 ... 0x8f] = OPERAND_BRANCH,
	[0x05] = OPERAND_DATA, [0x0d] = OPERAND_DATA, [0x15] = OPERAND_DATA,
	[0x1d] = OPERAND_DATA, [0x25] = OPERAND_DATA, [0x2d] = OPERAND_DATA,
	[0x35] = OPERAND_DATA, [0x3d] = OPERAND_DATA,
};

static const uint8_t operands_of_byte_before[256] = {
	[0x0f] = OPERAND_BRANCH, [0x39] = OPERAND_DATA, [0x3b] = OPERAND_DATA,
	[0x63] = OPERAND_DATA,	 [0x80] = OPERAND_DATA, [0x83] = OPERAND_DATA,
	[0x89] = OPERAND_DATA,	 [0x8b] = OPERAND_DATA, [0x8d] = OPERAND_DATA,
	[0xb6] = OPERAND_DATA,	 [0xc6] = OPERAND_DATA, [0xc7] = OPERAND_DATA,
	[0xf6] = OPERAND_DATA,	 [0xff] = OPERAND_DATA,
};

static unsigned operand_after(uint8_t before, uint8_t byte)
{
	return operands_of_byte[byte] &
	       (operands_of_byte_before[before] | OPERAND_CALL | OPERAND_JUMP);
}

static void put_target(struct buffer *columns, unsigned operand, uint64_t addr, size_t end,
		       uint32_t displacement)
{
	const uint32_t offset = (uint32_t)end + displacement;
	if (operand & (OPERAND_JUMP | OPERAND_BRANCH)) {
		buffer_put_uint(&columns[CODE_COLUMN_JUMP_LOW], offset, 2);
		buffer_put_uint(&columns[CODE_COLUMN_JUMP_HIGH], offset >> 16, 2);
	} else {
		buffer_put_uint(
			&columns[operand == OPERAND_CALL ? CODE_COLUMN_CALLS : CODE_COLUMN_DATA],
			__builtin_bswap32((uint32_t)addr + offset), 4);
	}
}

void x86_columns_put(struct buffer *columns, uint64_t addr, const uint8_t *code, size_t size)
{
	struct buffer *plain = &columns[COLUMN_BYTES];
	vec_reserve(plain, plain->len + size);
	uint8_t *out = plain->data + plain->len;
	uint8_t before = 0;
	for (size_t at = 0; at < size;) {
		const uint8_t byte = code[at++];
		const unsigned operand = operand_after(before, byte);
		*out++ = before = byte;
		if (LIKELY(!operand) || size - at < 4)
			continue;
		uint32_t displacement;
		memcpy(&displacement, code + at, 4);
		at += 4;
		put_target(columns, operand, addr, at, displacement);
	}
	plain->len = (size_t)(out - plain->data);
}

static uint32_t get_displacement(struct cursor *columns, unsigned operand, uint64_t addr,
				 size_t end)
{
	if (operand & (OPERAND_JUMP | OPERAND_BRANCH))
		return (cursor_u16(&columns[CODE_COLUMN_JUMP_LOW]) |
			(uint32_t)cursor_u16(&columns[CODE_COLUMN_JUMP_HIGH]) << 16) -
		       (uint32_t)end;
	struct cursor *targets =
		&columns[operand == OPERAND_CALL ? CODE_COLUMN_CALLS : CODE_COLUMN_DATA];
	return __builtin_bswap32(cursor_u32(targets)) - (uint32_t)(addr + end);
}

void x86_columns_get(struct cursor *columns, uint64_t addr, size_t size, struct buffer *ret)
{
	struct cursor plain = columns[COLUMN_BYTES];
	ret->len = 0;
	vec_reserve(ret, size + 1);
	uint8_t *code = ret->data;
	uint8_t before = 0;
	size_t at = 0;
	while (at < size && !plain.failed) {
		const uint8_t byte = cursor_u8(&plain);
		const unsigned operand = operand_after(before, byte);
		code[at++] = before = byte;
		if (LIKELY(!operand) || size - at < 4)
			continue;
		const uint32_t displacement = get_displacement(columns, operand, addr, at + 4);
		memcpy(code + at, &displacement, 4);
		at += 4;
	}
	ret->len = at;
	columns[COLUMN_BYTES] = plain;
}
