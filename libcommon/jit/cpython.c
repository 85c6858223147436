#include "libcommon/jit/cpython.h"

#include "libcommon/base/text.h"

#include <dwarf.h>

#define NAME_PREFIX "py::"

enum {
	/* CPython fills 64 KB at a time. A few such bytes alone could be any JIT's. */
	MIN_COPIES = 16,
	FRAME_SIZE = 16,
};

/* DWARF's numbers. */
enum {
	X86_RBP = 6,
	X86_RSP = 7,
	X86_RIP = 16,
	ARM_FP = 29,
	ARM_LR = 30,
	ARM_SP = 31,
};

/* No two of one architecture have the same size, so a map's line tells which it is. */
static const struct trampoline {
	enum arch arch;
	uint8_t size;
	uint8_t frame_start, frame_end; /* the instructions that run with the frame made */
	bool saves_fp;
	const char *code;
} trampolines[] = {
#define ENDBR "\xf3\x0f\x1e\xfa"
#define SUB_CALL_ADD_RET "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3"
#define PUSH_MOV_CALL_POP_RET "\x55\x48\x89\xe5\xff\xd1\x5d\xc3"
#define STP_MOV_BLR_LDP "\xfd\x7b\xbf\xa9\xfd\x03\x00\x91\x60\x00\x3f\xd6\xfd\x7b\xc1\xa8"
#define PACIASP "\x3f\x23\x03\xd5"
#define AUTIASP "\xbf\x23\x03\xd5"
#define RET "\xc0\x03\x5f\xd6"
	/* One that holds another comes before it. */
	{ ARCH_X86_64, 15, 8, 14, false, ENDBR SUB_CALL_ADD_RET },
	{ ARCH_X86_64, 11, 4, 10, false, SUB_CALL_ADD_RET },
	{ ARCH_X86_64, 12, 5, 11, true, ENDBR PUSH_MOV_CALL_POP_RET },
	{ ARCH_X86_64, 8, 1, 7, true, PUSH_MOV_CALL_POP_RET },
	{ ARCH_ARM64, 28, 8, 20, true, PACIASP STP_MOV_BLR_LDP AUTIASP RET },
	{ ARCH_ARM64, 20, 4, 16, true, STP_MOV_BLR_LDP RET },
};

bool cpython_is_trampoline_name(const char *name)
{
	return text_starts_with(name, NAME_PREFIX);
}

static const struct trampoline *identify(enum arch arch, const struct jit_symbol *symbol)
{
	for (size_t i = 0; i < ARRAY_SIZE(trampolines); i++) {
		const struct trampoline *known = &trampolines[i];
		if (known->arch == arch && known->size == symbol->size &&
		    (!symbol->code || memcmp(symbol->code, known->code, known->size) == 0))
			return known;
	}
	return NULL;
}

static void put_entry(struct buffer *out, uint32_t cie, const struct buffer *body)
{
	buffer_put_uint(out, sizeof(cie) + body->len, 4);
	buffer_put_uint(out, cie, sizeof(cie));
	buffer_put(out, body->data, body->len);
}

#define PUT(buffer, ...) \
	buffer_put(buffer, (const uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

static void write_cfi(const struct trampoline *trampoline, uint64_t elf_vaddr, struct buffer *out)
{
	const bool is_arm = trampoline->arch == ARCH_ARM64;
	const uint8_t fp = is_arm ? ARM_FP : X86_RBP, pc = is_arm ? ARM_LR : X86_RIP;
	const uint8_t pushed_by_call = is_arm ? 0 : 8;
	AUTO_BUFFER struct buffer body = { 0 };
	/* Version 3 without augmentation, and the factors 1 and -8. */
	PUT(&body, 3, 0, 1, 0x78, pc, DW_CFA_def_cfa, is_arm ? ARM_SP : X86_RSP, pushed_by_call);
	if (!is_arm)
		PUT(&body, DW_CFA_offset + pc, 1);
	put_entry(out, UINT32_MAX, &body);

	body.len = 0;
	buffer_put_uint(&body, elf_vaddr, 8);
	buffer_put_uint(&body, trampoline->size, 8);
	PUT(&body, DW_CFA_advance_loc + trampoline->frame_start, DW_CFA_def_cfa_offset, FRAME_SIZE,
	    DW_CFA_offset + pc, 1);
	if (trampoline->saves_fp)
		PUT(&body, DW_CFA_offset + fp, 2);
	PUT(&body, DW_CFA_advance_loc1, (uint8_t)(trampoline->frame_end - trampoline->frame_start),
	    DW_CFA_def_cfa_offset, pushed_by_call, DW_CFA_restore + pc, DW_CFA_restore + fp);
	put_entry(out, 0, &body);
}

bool cpython_write_cfi(enum arch arch, const struct jit_symbol *symbol, uint64_t elf_vaddr,
		       struct buffer *out)
{
	const struct trampoline *trampoline =
		cpython_is_trampoline_name(symbol->name) ? identify(arch, symbol) : NULL;
	if (trampoline)
		write_cfi(trampoline, elf_vaddr, out);
	return trampoline;
}

bool cpython_find_trampolines(enum arch arch, uint64_t runtime_addr, const struct buffer *memory,
			      struct jit_symbols *symbols)
{
	AUTO_VEC u64_vec starts = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(trampolines) && memory->len; i++) {
		const struct trampoline *known = &trampolines[i];
		const uint8_t *at = memory->data, *const end = at + memory->len;
		starts.len = 0;
		for (; known->arch == arch &&
		       (at = memmem(at, (size_t)(end - at), known->code, known->size));
		     at += known->size)
			vec_push(&starts, runtime_addr + (uint64_t)(at - memory->data));
		if (starts.len < MIN_COPIES)
			continue;
		vec_for_each(start, &starts)
			jit_symbols_add(symbols, &(struct jit_symbol){
							 *start, known->size, .time_is_rough = true,
							 .name = NAME_PREFIX "[unnamed]" });
		return true;
	}
	return false;
}
