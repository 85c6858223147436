/* The entries of .eh_frame and .debug_frame, and how to find the one for an address. */
#pragma once

#include "libcommon/base/cursor.h"
#include "libcommon/elf/binary.h"

/* One section of CFI. Its bytes may be hostile. */
struct cfi {
	const struct cfi_section *section;
	bool is_eh_frame;
	uint8_t word_size;
};

struct cie {
	uint64_t code_alignment;
	uint64_t data_alignment; /* two's complement */
	uint64_t return_register;
	uint8_t pointer_encoding;
	bool has_augmentation_data;
	bool is_signal_frame;
	bool is_from_go;
	struct cursor instructions;
};

struct fde {
	const struct cfi *cfi;
	uint64_t start; /* an ELF address */
	uint64_t size;
	struct cie cie;
	struct cursor instructions; /* its positions are offsets in the section */
};

struct fde_place {
	uint64_t start;
	uint64_t offset; /* in the section */
};

/* The entries by address: from .eh_frame_hdr, or else from reading them all. */
struct cfi_index {
	const struct cfi_section *hdr;
	size_t hdr_count;
	VEC(struct fde_place) places;
};

/* `hdr` may be NULL, and is borrowed. */
void cfi_index_init(struct cfi_index *index, const struct cfi *cfi, const struct cfi_section *hdr);
void cfi_index_deinit(struct cfi_index *index);
/* The entry that covers elf_vaddr. */
bool cfi_find(const struct cfi *cfi, const struct cfi_index *index, uint64_t elf_vaddr,
	      struct fde *ret);

/* An address in one of DW_EH_PE_*, from a cursor over the section. */
uint64_t cfi_read_pointer(const struct cfi *cfi, struct cursor *cursor, uint8_t encoding);
/* Signed LEB128, in two's complement. */
uint64_t cfi_read_signed(struct cursor *cursor);

static inline uint64_t cfi_sign_extend(uint64_t value, size_t bits)
{
	const uint64_t sign = UINT64_C(1) << (bits - 1);
	return (value ^ sign) - sign;
}
