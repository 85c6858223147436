#include "libcommon/elf/go_cfi.h"

#include "libcommon/elf/gopclntab.h"
#include "libcommon/elf/sections.h"

#include <dwarf.h>

#define MAX_CFI_SIZE (128 * MIB)

enum {
	RSP = 7,
	RIP = 16,
	RETURN_ADDRESS_SIZE = 8,
};

/* These two leave their goroutine for good, and it may soon be running elsewhere. */
static bool is_outermost(const struct go_function *function)
{
	const char *name = function->name;
	return function->flags & GO_IS_OUTERMOST || strcmp(name, "runtime.mcall") == 0 ||
	       strcmp(name, "runtime.morestack") == 0;
}

static void write_frame_sizes(const struct go_table *table, const struct go_function *function,
			      struct buffer *out)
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
		buffer_put_varint(out, (uint64_t)run.value + RETURN_ADDRESS_SIZE);
	}
}

static void write_entry(const struct go_table *table, const struct go_function *function,
			struct buffer *out)
{
	const size_t start = out->len;
	buffer_put_uint(out, 0, 8); /* the length, and the CIE's offset */
	buffer_put_uint(out, function->start, 8);
	buffer_put_uint(out, function->size, 8);
	if (is_outermost(function))
		buffer_put(out, (const uint8_t[]){ DW_CFA_undefined, RIP }, 2);
	else if (function->flags & GO_SWITCHES_STACKS)
		buffer_put(out, (const uint8_t[]){ DW_CFA_def_cfa_offset, 0 }, 2);
	else
		write_frame_sizes(table, function, out);
	const uint32_t length = (uint32_t)(out->len - start - sizeof(length));
	memcpy(out->data + start, &length, sizeof(length));
}

void go_cfi_write(struct binary *binary, struct buffer *out)
{
	/* Version 3, with the factors 1 and -4 by which the unwinder knows Go. */
	static const uint8_t cie[] = {
		3, 0, 1, 0x7c, RIP, DW_CFA_def_cfa, RSP, RETURN_ADDRESS_SIZE, DW_CFA_offset + RIP, 2
	};
	struct go_table table = { 0 };
	if (binary_layout(binary)->arch == ARCH_X86_64 && go_table_read(binary, &table)) {
		buffer_put_uint(out, sizeof(uint32_t) + sizeof(cie), 4);
		buffer_put_uint(out, UINT32_MAX, 4);
		buffer_put(out, cie, sizeof(cie));
		struct go_function function;
		for (uint64_t i = 0;
		     out->len < MAX_CFI_SIZE && go_table_function(&table, i, &function); i++)
			if (function.frame_sizes) /* C code has none */
				write_entry(&table, &function, out);
	}
	go_table_deinit(&table);
}
