#include "record/code/code_references.h"

#include "libcommon/base/text.h"
#include "libcommon/linux/kallsyms.h"

struct scan {
	uint64_t addr;
	const uint8_t *code;
	size_t size;
	void (*on_target)(void *context, uint64_t target);
	void *context;
};

static void report(const struct scan *scan, uint64_t target)
{
	if (target - scan->addr >= scan->size)
		scan->on_target(scan->context, target);
}

static uint32_t word_at(const struct scan *scan, size_t offset)
{
	uint32_t word;
	memcpy(&word, scan->code + offset, sizeof(word));
	return word;
}

static uint64_t sign_extend(uint64_t value, unsigned bits)
{
	const uint64_t sign = UINT64_C(1) << (bits - 1);
	return ((value & (2 * sign - 1)) ^ sign) - sign;
}

/* How many bytes of immediate follow the displacement, for the opcodes that commonly have one. */
static uint64_t immediate_size(uint8_t opcode)
{
	if (opcode == 0x80 || opcode == 0x83 || opcode == 0xc6 || opcode == 0xf6 || opcode == 0xba)
		return 1;
	return opcode == 0x81 || opcode == 0xc7 || opcode == 0xf7 ? 4 : 0;
}

static void try_x86(const struct scan *scan, size_t i, bool has_rip_relative)
{
	const uint8_t byte = scan->code[i], before = i ? scan->code[i - 1] : 0;
	const bool is_branch = (byte | 1) == 0xe9 || (before == 0x0f && (byte & 0xf0) == 0x80);
	if (is_branch || (has_rip_relative && (byte & 0xc7) == 0x05))
		report(scan, scan->addr + i + 5 + sign_extend(word_at(scan, i + 1), 32) +
				     (is_branch ? 0 : immediate_size(before)));
}

typedef uint8_t eight_bytes __attribute__((vector_size(8)));

/* The top bit of each of eight bytes that try_x86() may take. Reads the byte before them too. */
static uint64_t x86_candidates(const uint8_t *code)
{
	eight_bytes byte, before;
	memcpy(&byte, code, sizeof(byte));
	memcpy(&before, code - 1, sizeof(before));
	return (uint64_t)(((byte | 1) == 0xe9) | ((before == 0x0f) & ((byte & 0xf0) == 0x80)) |
			  ((byte & 0xc7) == 0x05)) &
	       UINT64_C(0x8080808080808080);
}

static void scan_x86(const struct scan *scan, bool has_rip_relative)
{
	for (size_t i = 0; i + 5 <= scan->size;) {
		if (!i || i + 7 + 5 > scan->size) {
			try_x86(scan, i++, has_rip_relative);
			continue;
		}
		for (uint64_t left = x86_candidates(scan->code + i); left; left &= left - 1)
			try_x86(scan, i + (size_t)__builtin_ctzll(left) / 8, has_rip_relative);
		i += 8;
	}
}

/* The kernel's addresses fit 32 bits with a sign, and a per-CPU variable's is a small offset. */
static void scan_x86_constants(const struct scan *scan)
{
	for (size_t i = 2; i + 4 <= scan->size; i++) {
		const uint32_t word = word_at(scan, i);
		const uint8_t before = scan->code[i - 1], opcode = scan->code[i - 2];
		const bool is_operand =
			opcode == 0xc7 || opcode == 0x81 || before == 0x05 || before >> 6 == 2;
		if (word > 0x80000000 && word < 0xff000000)
			report(scan, sign_extend(word, 32));
		else if (word < KALLSYMS_PER_CPU_LIMIT &&
			 (before == 0x25 || (is_operand && word >= 0x1000)))
			report(scan, word);
	}
}

static void scan_arm64(const struct scan *scan)
{
	uint64_t pages[32] = { 0 }; /* the address that was last built in each register */
	for (size_t i = 0; i + 4 <= scan->size; i += 4) {
		const uint32_t word = word_at(scan, i);
		const uint64_t pc = scan->addr + i, page = pages[word >> 5 & 31];
		const uint64_t adr_offset =
			sign_extend((word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3), 21);
		if ((word & 0x7c000000) == 0x14000000) /* b, bl */
			report(scan, pc + sign_extend(word, 26) * 4);
		else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
			report(scan, pc + sign_extend(word >> 5, 19) * 4); /* b.cond, cbz, cbnz */
		else if ((word & 0x9f000000) == 0x10000000)		   /* adr */
			report(scan, pc + adr_offset);
		else if ((word & 0x9f000000) == 0x90000000) /* adrp */
			pages[word & 31] = (pc & ~UINT64_C(0xfff)) + (adr_offset << 12);
		else if (page && (word & 0xffc00000) == 0x91000000) /* add */
			report(scan, pages[word & 31] = page + (word >> 10 & 0xfff));
		else if (page && (word & 0x3b000000) == 0x39000000) /* ldr, str */
			report(scan, page + ((word >> 10 & 0xfff) << (word >> 30)));
	}
}

void references_scan(enum arch arch, uint64_t addr, const uint8_t *code, size_t size,
		     void (*on_target)(void *context, uint64_t target), void *context)
{
	const struct scan scan = { addr, code, size, on_target, context };
	if (arch == ARCH_ARM64)
		scan_arm64(&scan);
	else if (arch == ARCH_X86_64 || arch == ARCH_I386)
		scan_x86(&scan, arch == ARCH_X86_64);
	if (arch == ARCH_X86_64 && addr >> 63)
		scan_x86_constants(&scan);
}

bool references_is_cold_part(const struct symbol *part, const struct symbol *function)
{
	return *function->name && text_starts_with(part->name, function->name) &&
	       symtab_cold_parent_length(part->name) == strlen(function->name);
}

const struct symbol *references_find_hot_part(const struct symtab *symtab,
					      const struct symbol *part)
{
	if (!symtab_cold_parent_length(part->name))
		return NULL;
	const struct symbol *found = NULL;
	vec_for_each(symbol, &symtab->symbols) {
		if (symbol->name[0] != part->name[0] || !references_is_cold_part(part, symbol))
			continue;
		if (found)
			return NULL;
		found = symbol;
	}
	return found;
}
