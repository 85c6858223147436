/*
 * The USDT probes of a binary. Each is a no-op in the code, and a note in .note.stapsdt that names
 * it and says, as the assembler would write them, where its arguments are at that point.
 */
#pragma once

#include "libcommon/elf/binary.h"

/* One site. Inlining can give a probe several. */
struct usdt_note {
	const char *provider;
	const char *name;
	const char *operands; /* such as "-4@%edi 8@16(%rsp)" */
	uint64_t elf_vaddr;
	/* Of a counter that the program tests before it computes the arguments, or 0. */
	uint64_t semaphore_vaddr;
};

/* All zeros is an empty list. */
struct usdt_notes {
	VEC(struct usdt_note) notes;
	struct buffer bytes; /* that the texts point into */
};

/* A binary without probes is no error. Call usdt_notes_deinit() also after one. */
MUST_USE struct error *usdt_notes_read(struct binary *binary, struct usdt_notes *ret);
/* Fills `notes` from `bytes`. base_vaddr is that of .stapsdt.base, or 0. False if malformed. */
MUST_USE bool usdt_notes_parse(struct usdt_notes *notes, size_t word_size, uint64_t base_vaddr);
void usdt_notes_deinit(struct usdt_notes *notes);
