#include "libcommon/elf/usdt.h"

#include "libcommon/elf/sections.h"

#define OWNER "stapsdt"

enum {
	NOTE_TYPE = 3
};

/* A part of a note, and then its padding, which the section's last may lack. */
static struct cursor take_padded(struct cursor *in, uint32_t size)
{
	const struct cursor part = cursor_slice(in, size);
	cursor_bytes(in, MIN((size_t)(-size % 4), cursor_left(in)));
	return part;
}

bool usdt_notes_parse(struct usdt_notes *notes, size_t word_size, uint64_t base_vaddr)
{
	struct cursor in = cursor_make(notes->bytes.data, notes->bytes.len);
	while (cursor_left(&in)) {
		const uint32_t owner_size = cursor_u32(&in), size = cursor_u32(&in);
		const uint32_t type = cursor_u32(&in);
		struct cursor owner = take_padded(&in, owner_size), body = take_padded(&in, size);
		if (type != NOTE_TYPE || strcmp(cursor_string(&owner), OWNER) != 0)
			continue;
		struct usdt_note note = { .elf_vaddr = cursor_uint(&body, word_size) };
		const uint64_t linked_base_vaddr = cursor_uint(&body, word_size);
		note.semaphore_vaddr = cursor_uint(&body, word_size);
		note.provider = cursor_string(&body);
		note.name = cursor_string(&body);
		note.operands = cursor_string(&body);
		if (body.failed)
			return false;
		/* prelink moves a binary's sections, and leaves its notes as they were. */
		const uint64_t shift =
			base_vaddr && linked_base_vaddr ? base_vaddr - linked_base_vaddr : 0;
		note.elf_vaddr += shift;
		note.semaphore_vaddr += note.semaphore_vaddr ? shift : 0;
		vec_push(&notes->notes, note);
	}
	return !in.failed;
}

struct error *usdt_notes_read(struct binary *binary, struct usdt_notes *ret)
{
	*ret = (struct usdt_notes){ 0 };
	const struct section *section = binary_find_section(binary, ".note." OWNER);
	const struct section *base = binary_find_section(binary, "." OWNER ".base");
	struct error *error =
		section ? binary_read_section(binary, section, 64 * MIB, &ret->bytes) : NULL;
	if (error)
		return error;
	return usdt_notes_parse(ret, binary_layout(binary)->word_size, base ? base->elf_vaddr : 0)
		       ? NULL
		       : error_format(".note." OWNER " is damaged");
}

void usdt_notes_deinit(struct usdt_notes *notes)
{
	vec_deinit(&notes->notes);
	buffer_deinit(&notes->bytes);
}
