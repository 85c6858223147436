/*
 * Reads a recording that may be cut, damaged or hostile. What it passes on is checked, and needs no
 * further care: IDs are renumbered to count from 0 in the order of the calls that define them, and
 * a reference to something lost is NO_ID.
 */
#pragma once

#include "format/byte_store.h"
#include "format/layout.h"
#include "libcommon/base/progress.h"
#include "libcommon/base/symtab.h"

/*
 * Any may be NULL. Calls come type by type, in this order, so every definition precedes the
 * samples. Arguments are borrowed for the call. Records about a lost object are left out.
 */
struct reader_visitor {
	void (*fact)(void *context, const char *key, const char *value);
	void (*event)(void *context, const struct record_event *event);
	void (*object)(void *context, const struct object_info *info);
	void (*note)(void *context, const struct record_note *note);
	void (*count)(void *context, enum counter counter, uint64_t time_ns, uint64_t count);
	void (*process)(void *context, const struct record_process *process);
	void (*exit)(void *context, uint32_t process, uint64_t time_ns);
	void (*thread)(void *context, const struct record_thread *thread);
	/* Without this and without raw samples, maps only have their checksums checked. */
	void (*maps)(void *context, const struct record_maps *maps);
	void (*symbol)(void *context, uint32_t object, const struct symbol *symbol);
	void (*jit_symbol)(void *context, uint32_t object, const struct jit_symbol *symbol);
	void (*code)(void *context, uint32_t object, uint64_t addr, const uint8_t *bytes,
		     size_t size);
	/* Whole sections only. The callee may take over the buffer, and leave it all zeros. */
	void (*cfi)(void *context, uint32_t object, enum cfi_kind kind, uint64_t elf_vaddr,
		    struct buffer *bytes);
	void (*poke)(void *context, uint32_t object, const struct text_poke *poke);
	void (*lines)(void *context, uint32_t object, const struct record_lines *lines);
	void (*source)(void *context, const char *file, uint32_t line, const char *text);
	/* Frames and stacks come mixed. Equal ones may be defined more than once. */
	void (*frame)(void *context, const struct raw_frame *frame);
	/*
	 * Stacks count from STACK_END_COUNT: those below are the roots. END_DAMAGED stands in for a
	 * lost parent. No stack is deeper than STACK_MAX_DEPTH.
	 */
	void (*stack)(void *context, uint32_t parent, uint32_t frame);
	/* Returning false stops the reading. */
	bool (*sample)(void *context, const struct record_sample *sample);
	bool (*raw_sample)(void *context, const struct record_raw_sample *raw);
	void (*life)(void *context, const struct record_life *life);
	void (*command_line)(void *context, uint32_t process, const char *text);
	void (*type)(void *context, const struct kernel_type *type);
	void (*symbol_type)(void *context, uint32_t object, const char *name, type_ref type);
	/* Code and its types, most of a file, then only have their checksums checked; unless it is
	 * raw. */
	bool skips_code;
};

struct reader_damage {
	uint64_t offset;
	char *what; /* a clause that says where */
};

struct chunk_totals {
	uint64_t chunks;
	uint64_t records;
	uint64_t stored_bytes; /* headers included */
	uint64_t decoded_bytes;
};

struct reader_summary {
	uint32_t version;
	bool finished;
	uint64_t size; /* to the end marker, to another recording or to the end of the store */
	struct chunk_totals totals[CHUNK_TYPE_COUNT];
	struct chunk_totals skipped; /* optional chunks of unknown types */
	/* These are complete only after reader_read(). */
	uint64_t damage_count;	/* not counting a cut */
	uint64_t damaged_bytes; /* of the chunks in `totals` that turned out to be damaged */
	VEC(struct reader_damage) damages; /* the first hundred, by offset */
	char *cut;			   /* where the file stops short, or NULL */
	/* Of an excerpt: which objects each chunk defines or is about. */
	VEC(struct reader_mention {
		uint32_t sequence;
		uint32_t object;
	}) mentions;
	uint32_t suspect_types; /* a bit for each type that may have lost a chunk */
};

struct reader;

/* Finds the chunks. Borrows the store. Fails for an empty, foreign, newer or oversized file. */
MUST_USE struct error *reader_open(const struct byte_store *store, struct reader **ret);
/* Says that chunks were left out on purpose, and the rest numbered anew: see follower.h. */
void reader_take_as_excerpt(struct reader *reader);
/*
 * Where the store's first recording ends: after its end marker, at the start of another if it is
 * cut, or else with the store. Adds what its chunks count against layout_allowance().
 */
uint64_t reader_measure(const struct byte_store *store, uint64_t *weight);
void reader_destroy(struct reader *reader);
/* Checks and decodes every chunk; once for a reader. Fails only for a file beyond the limits. */
MUST_USE struct error *reader_read(struct reader *reader, const struct reader_visitor *visitor,
				   void *context, struct progress *progress);
/* Borrowed. During reader_read() it is final for the types before the one being read. */
const struct reader_summary *reader_summary(const struct reader *reader);

static inline bool reader_may_lack(const struct reader_summary *summary, enum chunk_type type)
{
	return summary->suspect_types >> type & 1;
}

static inline void reader_destroy_at(struct reader **reader)
{
	reader_destroy(*reader);
}

#define AUTO_READER CLEANUP(reader_destroy_at)
