#include "libcommon/unwind/extents.h"

#include "libcommon/elf/sections.h"
#include "libcommon/unwind/code/paths.h"

enum {
	MAX_DECODED = 1 << 20
};

static uint64_t no_function(void *owner, uint64_t elf_vaddr)
{
	(void)owner, (void)elf_vaddr;
	return 0;
}

/* The bytes from the start that control can reach, without a gap other than padding. */
static uint64_t measure(struct code_text *text, const struct symbol *symbol)
{
	CLEANUP(paths_deinit) struct paths paths;
	paths_init(&paths, text, symbol->start);
	while (paths_next(&paths))
		paths.is_abandoned = paths.path.elf_vaddr - symbol->start >= symbol->size;
	uint64_t size = 0;
	struct operation operation;
	for (uint64_t at = 0;
	     at < symbol->size && code_text_decode(text, symbol->start + at, &operation);) {
		const bool is_reached = paths_have_visited(&paths, symbol->start + at);
		if (!is_reached && operation.transfer != TRANSFER_PADDING)
			break;
		at += operation.size;
		size = is_reached ? at : size;
	}
	return size;
}

void extents_measure(struct binary *binary, struct symtab *symtab)
{
	const struct binary_layout *layout = binary_layout(binary);
	struct code_text text = { .abi = abi_find(layout->arch),
				  .reader = code_reader_of_binary(binary),
				  .segments = layout->segments.data,
				  .segment_count = layout->segments.len,
				  .function_at = no_function,
				  .max_decoded = MAX_DECODED };
	if (!text.abi || !text.abi->instructions || binary_find_section(binary, ".symtab"))
		return;
	vec_for_each(symbol, &symtab->symbols) {
		const uint64_t size = symbol->unsized ? measure(&text, symbol) : 0;
		symbol->size = size ? MIN(symbol->size, size) : symbol->size;
	}
	code_text_deinit(&text);
}
