#include "libcommon/unwind/cfi.h"

#include "libcommon/base/radix.h"
#include "libcommon/elf/go_cfi.h"

#include <dwarf.h>

enum {
	HDR_TABLE_OFFSET = 12,
	HDR_ROW_SIZE = 8,
	/* An entry is replayed for each address in it. The largest real ones take some 50 KB. */
	MAX_ENTRY_SIZE = 256 * 1024,
	MAX_AUGMENTATION = 8,
};

uint64_t cfi_read_signed(struct cursor *cursor)
{
	const size_t start = cursor->pos;
	const uint64_t value = cursor_varint(cursor);
	const size_t bits = 7 * (cursor->pos - start);
	return bits && bits < 64 ? cfi_sign_extend(value, bits) : value;
}

static uint64_t read_number(const struct cfi *cfi, struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return cursor_uint(cursor, cfi->word_size);
	case DW_EH_PE_uleb128:
		return cursor_varint(cursor);
	case DW_EH_PE_sleb128:
		return cfi_read_signed(cursor);
	case DW_EH_PE_udata2:
		return cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return cfi_sign_extend(cursor_u16(cursor), 16);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return cfi_sign_extend(cursor_u32(cursor), 32);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

uint64_t cfi_read_pointer(const struct cfi *cfi, struct cursor *cursor, uint8_t encoding)
{
	const uint64_t here = cfi->section->elf_vaddr + cursor->pos;
	uint64_t value = read_number(cfi, cursor, encoding);
	if ((encoding & 0xf0) == DW_EH_PE_pcrel)
		value += here;
	else if (encoding & 0xf0)
		cursor_fail(cursor);
	return cfi->word_size == 4 ? (uint32_t)value : value;
}

/* What CIEs and FDEs begin with. */
struct entry {
	struct cursor body;
	uint64_t end;
	uint64_t cie_offset;
	bool is_cie;
};

/* False at the section's end. Padding is an entry whose body has failed. */
static bool read_entry(const struct cfi *cfi, uint64_t offset, struct entry *ret)
{
	struct cursor body = cursor_make(cfi->section->bytes.data, cfi->section->bytes.len);
	cursor_bytes(&body, offset);
	uint64_t length = cursor_u32(&body);
	const bool wide = length == UINT32_MAX;
	if (wide)
		length = cursor_u64(&body);
	if (body.failed || length > cursor_left(&body))
		return false;
	ret->end = body.size = body.pos + length;
	if (length > MAX_ENTRY_SIZE)
		cursor_fail(&body);
	const size_t id_offset = body.pos;
	const uint64_t id = wide && !cfi->is_eh_frame ? cursor_u64(&body) : cursor_u32(&body);
	ret->is_cie = id == (cfi->is_eh_frame ? 0 : wide ? UINT64_MAX : UINT32_MAX);
	ret->cie_offset = cfi->is_eh_frame ? id_offset - id : id;
	ret->body = body;
	return true;
}

static bool read_augmentation(const struct cfi *cfi, const char *letters, struct cursor data,
			      struct cie *cie)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->pointer_encoding = cursor_u8(&data);
		else if (*letters == 'P')
			read_number(cfi, &data, cursor_u8(&data));
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'S')
			cie->is_signal_frame = true;
		else if (*letters == GO_CFI_AUGMENTATION)
			cie->is_from_go = true;
		else if (*letters != 'B' && *letters != 'G') /* arm64's key and memory tags */
			return false;
	}
	return !data.failed;
}

static bool read_cie(const struct cfi *cfi, uint64_t offset, struct cie *ret)
{
	struct entry entry;
	if (!read_entry(cfi, offset, &entry) || !entry.is_cie)
		return false;
	struct cursor *body = &entry.body;
	const uint8_t version = cursor_u8(body);
	char letters[MAX_AUGMENTATION + 1] = { 0 };
	for (size_t i = 0; (letters[i] = (char)cursor_u8(body)); i++)
		if (i == MAX_AUGMENTATION)
			return false;
	if (version == 4 && cursor_u16(body) != cfi->word_size) /* and no segment selector */
		return false;
	*ret = (struct cie){ .code_alignment = cursor_varint(body) };
	ret->data_alignment = cfi_read_signed(body);
	ret->return_register = version == 1 ? cursor_u8(body) : cursor_varint(body);
	ret->has_augmentation_data = letters[0] == 'z';
	const struct cursor data =
		cursor_slice(body, ret->has_augmentation_data ? cursor_varint(body) : 0);
	ret->instructions = *body;
	return (version == 1 || version == 3 || version == 4) &&
	       read_augmentation(cfi, letters + ret->has_augmentation_data, data, ret);
}

/* fde->cie must be the entry's. */
static bool read_fde(const struct cfi *cfi, struct cursor body, struct fde *fde)
{
	fde->cfi = cfi;
	fde->start = cfi_read_pointer(cfi, &body, fde->cie.pointer_encoding);
	fde->size = read_number(cfi, &body, fde->cie.pointer_encoding);
	if (fde->cie.has_augmentation_data)
		cursor_bytes(&body, cursor_varint(&body));
	fde->instructions = body;
	/* Linkers move the entries of discarded functions to address 0 or -1. */
	return !body.failed && fde->start && fde->size && fde->size <= UINT64_MAX - fde->start;
}

/* The rows of a header in the one layout that linkers write, else 0. */
static size_t count_hdr_rows(const struct cfi_section *hdr)
{
	static const uint8_t layout[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					  DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	struct cursor cursor = cursor_make(hdr->bytes.data, hdr->bytes.len);
	const uint8_t *head = cursor_bytes(&cursor, HDR_TABLE_OFFSET - sizeof(uint32_t));
	const size_t count = cursor_u32(&cursor);
	const bool usable = !cursor.failed && memcmp(head, layout, sizeof(layout)) == 0 &&
			    count <= cursor_left(&cursor) / HDR_ROW_SIZE;
	return usable ? count : 0;
}

void cfi_index_init(struct cfi_index *index, const struct cfi *cfi, const struct cfi_section *hdr)
{
	*index = (struct cfi_index){ .hdr = hdr, .hdr_count = hdr ? count_hdr_rows(hdr) : 0 };
	if (index->hdr_count)
		return;
	struct fde fde = { 0 };
	struct entry entry;
	uint64_t cie_offset = 0;
	bool has_cie = false;
	for (uint64_t offset = 0; read_entry(cfi, offset, &entry); offset = entry.end) {
		if (entry.is_cie || entry.body.failed)
			continue;
		if (!has_cie || entry.cie_offset != cie_offset)
			has_cie = read_cie(cfi, cie_offset = entry.cie_offset, &fde.cie);
		if (has_cie && read_fde(cfi, entry.body, &fde))
			vec_push(&index->places, (struct fde_place){ fde.start, offset });
	}
	vec_radix_sort(&index->places);
}

void cfi_index_deinit(struct cfi_index *index)
{
	vec_deinit(&index->places);
}

static struct fde_place place_at(const struct cfi *cfi, const struct cfi_index *index, size_t i)
{
	if (!index->hdr_count)
		return index->places.data[i];
	int32_t row[2];
	memcpy(row, index->hdr->bytes.data + HDR_TABLE_OFFSET + i * HDR_ROW_SIZE, sizeof(row));
	const uint64_t base = index->hdr->elf_vaddr;
	return (struct fde_place){ base + (uint64_t)(int64_t)row[0],
				   base + (uint64_t)(int64_t)row[1] - cfi->section->elf_vaddr };
}

static void prefetch_place(const struct cfi_index *index, size_t i)
{
	if (index->hdr_count)
		cache_prefetch(index->hdr->bytes.data + HDR_TABLE_OFFSET + i * HDR_ROW_SIZE);
}

bool cfi_find(const struct cfi *cfi, const struct cfi_index *index, uint64_t elf_vaddr,
	      struct fde *ret)
{
	size_t low = 0, high = index->hdr_count ?: index->places.len;
	while (low < high) {
		const size_t middle = low + (high - low) / 2;
		prefetch_place(index, low + (middle - low) / 2);
		prefetch_place(index, middle + (high - middle) / 2);
		if (place_at(cfi, index, middle).start <= elf_vaddr)
			low = middle + 1;
		else
			high = middle;
	}
	/* A header also lists empty entries, which may hide the one that counts. */
	for (int tries = 0; low-- && tries < 16; tries++) {
		struct entry entry;
		if (read_entry(cfi, place_at(cfi, index, low).offset, &entry) && !entry.is_cie &&
		    read_cie(cfi, entry.cie_offset, &ret->cie) && read_fde(cfi, entry.body, ret))
			return elf_vaddr - ret->start < ret->size;
	}
	return false;
}
