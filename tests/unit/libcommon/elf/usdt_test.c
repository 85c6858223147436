#include "libcommon/elf/usdt.h"
#include "tests/unit/unit.h"

#define AUTO_NOTES CLEANUP(usdt_notes_deinit) struct usdt_notes

/* Of a site at 0x1000, in a binary that was linked with .stapsdt.base at 0x2000. */
static void put_note(struct buffer *out, uint32_t type, uint64_t semaphore_vaddr)
{
	static const char texts[] = "shop\0sale\0-4@%eax";
	buffer_put_uint(out, 8, 4);
	buffer_put_uint(out, 24 + sizeof(texts), 4);
	buffer_put_uint(out, type, 4);
	buffer_put_string(out, "stapsdt");
	buffer_put(out, (uint64_t[]){ 0x1000, 0x2000, semaphore_vaddr }, 24);
	buffer_put(out, texts, sizeof(texts));
	buffer_put_uint(out, 0, -out->len % 4);
}

TEST(sites_and_semaphores_move_with_a_prelinked_binary)
{
	AUTO_NOTES notes = { 0 };
	put_note(&notes.bytes, 3, 0x3000);
	put_note(&notes.bytes, 1, 0);
	put_note(&notes.bytes, 3, 0);
	ck_assert(usdt_notes_parse(&notes, 8, 0x52000));
	const struct usdt_note *note = notes.notes.data;
	ck_assert_uint_eq(notes.notes.len, 2);
	ck_assert(note->elf_vaddr == 0x51000 && note->semaphore_vaddr == 0x53000);
	ck_assert_str_eq(note->name, "sale");
	ck_assert_str_eq(note->operands, "-4@%eax");
	ck_assert_uint_eq(note[1].semaphore_vaddr, 0);
}

TEST(a_note_that_is_cut_anywhere_before_its_padding_is_malformed)
{
	for (size_t len = 1; len < 12 + 8 + 24 + 18; len++) {
		AUTO_NOTES notes = { 0 };
		put_note(&notes.bytes, 3, 0);
		notes.bytes.len = len;
		ck_assert(!usdt_notes_parse(&notes, 8, 0) && !notes.notes.len);
	}
}
