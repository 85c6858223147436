#include "libcommon/elf/go_cfi.h"

#include "libcommon/base/text.h"
#include "libcommon/elf/gopclntab.h"
#include "libcommon/elf/sections.h"

#include <dwarf.h>

#define MAX_CFI_SIZE (128 * MIB)

struct convention {
	enum arch arch;
	uint8_t sp, return_address; /* DWARF numbers */
	uint8_t pushed;		    /* by a call */
};

static const struct convention conventions[] = {
	{ ARCH_X86_64, 7, 16, 8 },
	{ ARCH_ARM64, 31, 30, 0 },
};

/*
 * mcall and morestack leave their goroutine for good, and gogo leaves the scheduler likewise. With
 * a link register, the stub before morestack has its caller's return address where no rule finds
 * it.
 */
static bool is_outermost(const struct convention *convention, const struct go_function *function)
{
	const char *name = function->name;
	if (!convention->pushed && strcmp(name, "runtime.morestack_noctxt") == 0)
		return true;
	return function->flags & GO_IS_OUTERMOST || strcmp(name, "runtime.mcall") == 0 ||
	       strcmp(name, "runtime.morestack") == 0 || strcmp(name, "gogo") == 0;
}

/* Nothing calls these: the signal handler makes it look as if the interrupted code had. */
static bool is_injected(const struct go_function *function)
{
	const char *name = function->name;
	return strcmp(name, "runtime.sigpanic") == 0 || strcmp(name, "runtime.sigpanic0") == 0 ||
	       strcmp(name, "runtime.asyncPreempt") == 0;
}

/*
 * C code has no sizes. The table calls the signal handler outermost, and its trampoline an ordinary
 * function. Left to their instructions, those two lead on to the interrupted code.
 */
static bool is_described(const struct go_function *function)
{
	return function->frame_sizes && strcmp(function->name, "runtime.sigtramp") != 0 &&
	       !text_starts_with(function->name, "runtime.sigreturn");
}

static void write_frame_sizes(const struct go_table *table, const struct convention *convention,
			      const struct go_function *function, struct buffer *out)
{
	struct go_run run = go_run_begin(table, function, function->frame_sizes);
	for (uint32_t at = 0; out->len < MAX_CFI_SIZE && go_run_next(&run); at = run.start) {
		const uint32_t length = run.start - at;
		if (length) {
			buffer_put_u8(out, length > UINT8_MAX ? DW_CFA_advance_loc4
							      : DW_CFA_advance_loc1);
			buffer_put_uint(out, length, length > UINT8_MAX ? 4 : 1);
		}
		buffer_put_u8(out, DW_CFA_def_cfa_offset);
		buffer_put_varint(out, (uint64_t)run.value + convention->pushed);
		if (convention->pushed)
			continue;
		/* The link register is saved at the bottom of the frame, if there is one. */
		const uint8_t opcode = run.value ? DW_CFA_offset : DW_CFA_restore;
		buffer_put_u8(out, opcode | convention->return_address);
		if (run.value)
			buffer_put_varint(out, (uint64_t)run.value);
	}
}

static void end_entry(size_t start, struct buffer *out)
{
	const uint32_t length = (uint32_t)(out->len - start - sizeof(length));
	memcpy(out->data + start, &length, sizeof(length));
}

static void write_entry(const struct go_table *table, const struct convention *convention,
			const struct go_function *function, struct buffer *out)
{
	const size_t start = out->len;
	buffer_put_uint(out, 0, 8); /* the length, and the CIE's offset */
	buffer_put_uint(out, function->start, 8);
	buffer_put_uint(out, function->size, 8);
	if (is_outermost(convention, function)) {
		buffer_put(out, (const uint8_t[]){ DW_CFA_undefined, convention->return_address },
			   2);
	} else {
		if (is_injected(function))
			buffer_put(out, (const uint8_t[]){ DW_CFA_val_offset, convention->sp, 0 },
				   3);
		else if (function->flags & GO_SWITCHES_STACKS)
			buffer_put(out, (const uint8_t[]){ DW_CFA_undefined, convention->sp }, 2);
		write_frame_sizes(table, convention, function, out);
	}
	end_entry(start, out);
}

static void write_common_entry(const struct convention *convention, struct buffer *out)
{
	/* Version 3, and the factors 1 and -1. */
	const uint8_t head[] = { 3, GO_CFI_AUGMENTATION, 0, 1, 0x7f, convention->return_address };
	const size_t start = out->len;
	buffer_put_uint(out, 0, 4);
	buffer_put_uint(out, UINT32_MAX, 4);
	buffer_put(out, head, sizeof(head));
	buffer_put(out, (const uint8_t[]){ DW_CFA_def_cfa, convention->sp, convention->pushed }, 3);
	if (convention->pushed) {
		buffer_put_u8(out, DW_CFA_offset + convention->return_address);
		buffer_put_u8(out, convention->pushed);
	}
	end_entry(start, out);
}

void go_cfi_write(struct binary *binary, struct buffer *out)
{
	const struct convention *convention = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(conventions); i++)
		if (conventions[i].arch == binary_layout(binary)->arch)
			convention = &conventions[i];
	struct go_table table = { 0 };
	if (convention && go_table_read(binary, &table)) {
		write_common_entry(convention, out);
		struct go_function function;
		for (uint64_t i = 0;
		     out->len < MAX_CFI_SIZE && go_table_function(&table, i, &function); i++)
			if (is_described(&function))
				write_entry(&table, convention, &function, out);
	}
	go_table_deinit(&table);
}
