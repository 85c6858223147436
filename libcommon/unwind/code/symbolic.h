/*
 * Runs operations on symbols. Every register and stack slot holds a value in terms of the moment
 * when the run started, such as "the word at rsp + 16, plus 8". Run from an address to its
 * function's return, that says where the caller's registers are at the address. Run from the
 * function's entry to the address, it says where they have been put.
 */
#pragma once

#include "libcommon/unwind/code/operation.h"
#include "libcommon/unwind/row.h"

enum {
	BASE_CONSTANT = REGISTER_COUNT,
	BASE_OPAQUE, /* the result of some computation; inner[0] tells them apart */
	VALUE_MAX_LOADS = 2,
	SYMBOLIC_MAX_SLOTS = 40,
};

/* `base`, then for each load the word at that plus `inner`, then plus `offset`. */
struct value {
	uint16_t base; /* a register as it was at the start, or BASE_* */
	uint16_t loads;
	int32_t inner[VALUE_MAX_LOADS];
	int32_t offset;
};

struct symbolic {
	struct value registers[REGISTER_COUNT];
	/* What was stored. The first stores are the ones that save registers. */
	struct slot {
		struct value addr;
		struct value value;
	} slots[SYMBOLIC_MAX_SLOTS];
	uint32_t slot_count;
	uint32_t opaque_count;
	uint8_t sp; /* its number */
};

/* Whether the two differ only in their offsets. */
static inline bool value_is_near(struct value a, struct value b)
{
	return memcmp(&a, &b, offsetof(struct value, offset)) == 0;
}

static inline bool value_equal(struct value a, struct value b)
{
	return value_is_near(a, b) && a.offset == b.offset;
}

static inline struct value value_of_register(unsigned number)
{
	return (struct value){ .base = (uint16_t)number };
}

static inline struct value value_plus(struct value value, int64_t number)
{
	value.offset = (int32_t)((uint32_t)value.offset + (uint32_t)number);
	return value;
}

/* Whether it is just the word that some address held at the start. */
static inline bool value_is_load(struct value value, struct value *ret_addr)
{
	if (!value.loads || value.offset)
		return false;
	value.offset = value.inner[--value.loads];
	value.inner[value.loads] = 0;
	*ret_addr = value;
	return true;
}

void symbolic_init(struct symbolic *state, const struct abi *abi);
void symbolic_run(struct symbolic *state, const struct operation *operation);
/* The slot that the register's first value was stored in, or NULL. */
const struct slot *symbolic_find_saved(const struct symbolic *state, unsigned number);
/* Whether the frame pointer points to where its first value was stored. */
bool symbolic_has_record(const struct symbolic *state, const struct abi *abi);

/* The row that holds where the run started, given the one that holds now. False if none can. */
bool symbolic_row_at_start(struct symbolic *state, const struct abi *abi, const struct row *now,
			   struct row *ret);
/* The row that holds now, given that the run started at the function's entry. */
bool symbolic_row_since_entry(const struct symbolic *state, const struct abi *abi, struct row *ret);
/* The row at a function's entry, and at a return through that link register. */
void symbolic_row_without_frame(const struct abi *abi, unsigned link, struct row *ret);
