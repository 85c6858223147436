#include "libcommon/unwind/code/text.h"

enum {
	/* The blocks are forgotten at this many. */
	MAX_BLOCKS = 8192
};

void code_text_deinit(struct code_text *text)
{
	hashmap_deinit(&text->block_by_addr);
	hashmap_deinit(&text->returns_by_addr);
	vec_deinit(&text->blocks);
}

size_t code_text_memory(const struct code_text *text)
{
	return text->blocks.cap * sizeof(struct code_block) +
	       (text->block_by_addr.cap + text->returns_by_addr.cap) * sizeof(struct hashmap_slot);
}

const struct segment *code_text_segment(const struct code_text *text, uint64_t elf_vaddr)
{
	for (size_t i = 0; i < text->segment_count; i++) {
		const struct segment *segment = &text->segments[i];
		if (segment->executable && elf_vaddr - segment->elf_vaddr < segment->file_size)
			return segment;
	}
	return NULL;
}

/* Blocks count from the start of their segment. Returns how many bytes it copied. */
static size_t copy_from_block(struct code_text *text, const struct segment *segment,
			      uint64_t within, uint8_t *out, size_t wanted)
{
	const size_t skipped = within % CODE_BLOCK_SIZE;
	const uint64_t start = segment->elf_vaddr + within - skipped;
	const size_t size = MIN(segment->file_size - (within - skipped), CODE_BLOCK_SIZE);
	if (text->blocks.len == MAX_BLOCKS) {
		text->blocks.len = 0;
		hashmap_clear(&text->block_by_addr);
	}
	const uint32_t id = hashmap_intern(&text->block_by_addr, start, (uint32_t)text->blocks.len);
	if (id == text->blocks.len) {
		vec_resize(&text->blocks, id + 1);
		struct code_block *block = &text->blocks.data[id];
		block->is_readable =
			text->reader.read &&
			text->reader.read(text->reader.context, start, block->bytes, size);
	}
	if (!text->blocks.data[id].is_readable || size <= skipped)
		return 0;
	wanted = MIN(wanted, size - skipped);
	memcpy(out, text->blocks.data[id].bytes + skipped, wanted);
	return wanted;
}

bool code_text_decode(struct code_text *text, uint64_t elf_vaddr, struct operation *ret)
{
	const struct segment *segment = code_text_segment(text, elf_vaddr);
	if (!segment)
		return false;
	if (text->decoded >= text->max_decoded) {
		text->failed_reads++;
		return false;
	}
	text->decoded++;
	uint8_t bytes[OPERATION_MAX_SIZE];
	const uint64_t within = elf_vaddr - segment->elf_vaddr;
	const size_t wanted = MIN(sizeof(bytes), segment->file_size - within);
	/* The next block is read only if the instruction may reach into it. */
	for (size_t size = 0; size < wanted;) {
		const size_t added =
			copy_from_block(text, segment, within + size, bytes + size, wanted - size);
		text->failed_reads += !added;
		size += added;
		if (!added || text->abi->instructions->decode(bytes, size, elf_vaddr, ret))
			return added;
	}
	return false;
}

bool code_text_is_zero(struct code_text *text, uint64_t elf_vaddr)
{
	const struct segment *segment = code_text_segment(text, elf_vaddr);
	uint8_t byte;
	return segment &&
	       copy_from_block(text, segment, elf_vaddr - segment->elf_vaddr, &byte, 1) && !byte;
}

bool code_text_call_before(struct code_text *text, uint64_t elf_vaddr, struct operation *ret)
{
	for (const uint8_t *size = text->abi->instructions->call_sizes; *size; size++)
		if (code_text_decode(text, elf_vaddr - *size, ret) && ret->size == *size &&
		    ret->transfer == TRANSFER_CALL &&
		    (!ret->target || code_text_segment(text, ret->target)))
			return true;
	return false;
}
