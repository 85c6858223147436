/*
 * The short forms of a raw stack's words. Most are small, or point near themselves or into a few
 * regions. A tag and its bytes stay together, so that zstd finds whole frames again.
 */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/cursor.h"

/* A tag below RAW_TAG_NEAR is the word itself. */
enum raw_tag {
	RAW_TAG_NEAR = 64,
	RAW_TAG_U16 = 65,
	RAW_TAG_U24 = 66,
	RAW_TAG_WHOLE = 67,
	RAW_TAG_REGION = 128, /* plus the region's slot */
};

enum {
	RAW_REGIONS = 128,
	RAW_REGION_BITS = 24,
	RAW_NEAR_BIAS = 0x8000,
};

/* All zeros at the start of a chunk. */
struct raw_words {
	uint64_t regions[RAW_REGIONS];
	bool after_text; /* only for writing */
};

static inline size_t raw_words_slot(uint64_t word)
{
	return (size_t)((word >> RAW_REGION_BITS) * UINT64_C(0x9e3779b97f4a7c15) >> 57);
}

/*
 * Codes the word that was at `addr`. The caller has reserved 4 more bytes in `tags`. Text is kept
 * whole, to its last word, so that a search of `zstd -dc` finds a secret that the file holds.
 */
static inline void raw_words_put(struct raw_words *state, struct buffer *tags, struct buffer *whole,
				 uint64_t word, uint64_t addr)
{
	const uint64_t near = word - addr + RAW_NEAR_BIAS;
	const size_t slot = raw_words_slot(word);
	const bool is_text = word >> 56 && word >> 56 != 0xff;
	const bool may_be_short = !is_text && !state->after_text;
	uint64_t coded = RAW_TAG_WHOLE;
	size_t size = 1;
	if (may_be_short && word < RAW_TAG_NEAR) {
		coded = word;
	} else if (may_be_short && near <= UINT16_MAX) {
		coded = near << 8 | RAW_TAG_NEAR;
		size = 3;
	} else if (may_be_short && !(word >> RAW_REGION_BITS)) {
		coded = word << 8 | (word <= UINT16_MAX ? RAW_TAG_U16 : RAW_TAG_U24);
		size = word <= UINT16_MAX ? 3 : 4;
	} else if (may_be_short && state->regions[slot] == word >> RAW_REGION_BITS) {
		coded = word << 8 | (RAW_TAG_REGION + slot);
		size = 4;
	} else {
		state->regions[slot] = word >> RAW_REGION_BITS;
		buffer_put(whole, &word, sizeof(word));
	}
	state->after_text = is_text;
	memcpy(tags->data + tags->len, &coded, 4);
	tags->len += size;
}

/* False for an unknown tag. Running out of bytes shows in the cursors. */
static inline bool raw_words_get(struct raw_words *state, struct cursor *tags, struct cursor *whole,
				 uint64_t addr, uint64_t *ret)
{
	const uint8_t tag = cursor_u8(tags);
	if (tag < RAW_TAG_NEAR) {
		*ret = tag;
	} else if (tag == RAW_TAG_WHOLE) {
		*ret = cursor_u64(whole);
		state->regions[raw_words_slot(*ret)] = *ret >> RAW_REGION_BITS;
	} else {
		*ret = cursor_u16(tags);
		if (tag == RAW_TAG_NEAR)
			*ret += addr - RAW_NEAR_BIAS;
		else if (tag != RAW_TAG_U16)
			*ret |= (uint64_t)cursor_u8(tags) << 16;
		if (tag >= RAW_TAG_REGION)
			*ret |= state->regions[tag - RAW_TAG_REGION] << RAW_REGION_BITS;
	}
	return tag <= RAW_TAG_WHOLE || tag >= RAW_TAG_REGION;
}
