/* What embed.c shares with the files that each store one kind of object. */
#pragma once

#include "record/output/embed.h"
#include "record/output/type_store.h"

struct wanted_addr {
	uint64_t addr; /* a frame's offset, less one for a return address */
	bool is_leaf;
};

/* What the recording has of one object. */
struct embedded {
	struct object *object;
	uint32_t id;
	VEC(struct wanted_addr) wanted; /* since the last flush */
	struct hashmap done; /* enum done_flag by a symbol's start, or a JIT symbol's number */
	bool is_started;
	size_t analysed_stored; /* of a binary's analysed pieces, for a raw recording */

	u64_vec jit_addrs;	  /* all that were sampled, sorted */
	uint64_t jit_seen;	  /* how many of its symbols have been matched against those */
	u32_vec sampled_routines; /* of machine code, whose bytes are not stored yet */
};

enum done_flag {
	DONE_SYMBOL = 1,
	DONE_CODE = 2,
	DONE_TYPE = 4,
};

struct embed {
	struct embed_options options;
	VEC(struct embedded *) all;
	struct hashmap index_by_serial;
	struct hashmap index_by_id;
	uint32_t next_kernel_serial; /* modules from here on have yet to be listed */
	uint64_t wanted_count;
	uint64_t user_code_size;
	struct buffer bytes;
	struct type_store types;
	bool has_current; /* among those */
};

struct embedded *embed_get(struct embed *embed, uint32_t serial);
/* Sets a flag, and says whether it was clear. */
bool embed_claim(struct embedded *embedded, uint64_t key, enum done_flag flag);
/* Stores the symbol unless the recording has it. */
void embed_put_symbol(struct embed *embed, struct embedded *embedded, const struct symbol *symbol);
/* Whether --max-size leaves room for so many more bytes. If not, it notes that. */
bool embed_has_room(struct embed *embed, uint64_t size);
/* Takes bytes from the budget for user code; the last quarter is for leaves. If not, it notes that.
 */
bool embed_charge_code(struct embed *embed, uint64_t size, bool is_leaf);

/* Each stores what is wanted of its kind of object. */
void embed_flush_binary(struct embed *embed, struct embedded *embedded);
void embed_flush_kernel(struct embed *embed, struct embedded *embedded);
void embed_flush_routines(struct embed *embed, struct embedded *embedded);
void embed_flush_jit(struct embed *embed, struct embedded *embedded, bool is_last);
/* Stores the names of what kernel code refers to. */
void embed_kernel_references(struct embed *embed, uint64_t addr, const uint8_t *code, size_t size);
