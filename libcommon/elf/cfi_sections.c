/* Finds a binary's call-frame information. */
#include "libcommon/elf/go_cfi.h"
#include "libcommon/elf/sections.h"

#define MAX_CFI_SIZE (128 * MIB)

enum {
	HDR_VERSION = 1,
	HDR_POINTER_PCREL_SDATA4 = 0x1b,
};

/* The length of .eh_frame at the start of these bytes, which nothing but a terminator tells. */
static size_t measure_eh_frame(const struct buffer *bytes)
{
	struct cursor cursor = cursor_make(bytes->data, bytes->len);
	for (;;) {
		const size_t start = cursor.pos;
		const uint32_t length = cursor_u32(&cursor);
		if (!length || !cursor_bytes(&cursor, length))
			return start;
	}
}

/* Without section headers: from where .eh_frame_hdr points to the end of that segment. */
static struct section locate_eh_frame(struct binary *binary)
{
	const struct binary_layout *layout = binary_layout(binary);
	struct section section = { .name = ".eh_frame" };
	struct {
		uint8_t version, pointer_encoding, unused[2];
		int32_t pointer;
	} hdr;
	if (!layout->eh_frame_hdr.file_size ||
	    !binary_read(binary, layout->eh_frame_hdr.elf_vaddr, &hdr, sizeof(hdr)) ||
	    hdr.version != HDR_VERSION || hdr.pointer_encoding != HDR_POINTER_PCREL_SDATA4)
		return section;
	section.elf_vaddr = layout->eh_frame_hdr.elf_vaddr + 4 + (uint64_t)(int64_t)hdr.pointer;
	vec_for_each(segment, &layout->segments) {
		const uint64_t within = section.elf_vaddr - segment->elf_vaddr;
		if (within < segment->file_size) {
			section.file_offset = segment->file_offset + within;
			section.size = MIN(segment->file_size - within, MAX_CFI_SIZE);
		}
	}
	return section;
}

struct error *binary_read_cfi(struct binary *binary, enum cfi_kind kind, struct cfi_section *ret)
{
	static const char *const names[CFI_KIND_COUNT] = {
		[CFI_EH_FRAME] = ".eh_frame",
		[CFI_DEBUG_FRAME] = ".debug_frame",
		[CFI_EH_FRAME_HDR] = ".eh_frame_hdr",
	};
	const struct binary_layout *layout = binary_layout(binary);
	const struct section *named = binary_find_section(binary, names[kind]);
	struct section section = { .name = names[kind] };
	if (named) {
		section = *named;
	} else if (!layout->sections.len && kind == CFI_EH_FRAME) {
		section = locate_eh_frame(binary);
	} else if (!layout->sections.len && kind == CFI_EH_FRAME_HDR) {
		section.elf_vaddr = layout->eh_frame_hdr.elf_vaddr;
		section.file_offset = layout->eh_frame_hdr.file_offset;
		section.size = layout->eh_frame_hdr.file_size;
	}
	*ret = (struct cfi_section){ .elf_vaddr = section.elf_vaddr };
	if (kind == CFI_DEBUG_FRAME)
		go_cfi_write(binary, &ret->bytes);
	if (!section.size || ret->bytes.len)
		return NULL;
	struct error *error = binary_read_section(binary, &section, MAX_CFI_SIZE, &ret->bytes);
	if (!named && kind == CFI_EH_FRAME)
		ret->bytes.len = measure_eh_frame(&ret->bytes);
	return error;
}
