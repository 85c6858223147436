/*
 * Writes a recording, without ever seeking. Records gather in memory until a flush, which writes
 * whatever a sample needs before the sample. For one thread at a time.
 *
 * Functions that define something return its ID; each kind counts up by one. Names beyond the
 * format's limits are cut, and large records span chunks. The first failed write is kept, stops
 * all further writing, and is returned by every later flush.
 *
 * The writer weighs what it writes as the reader will. Where records compress so well that the
 * file would be refused for its expansion, it pads the file with empty chunks.
 */
#pragma once

#include "format/records.h"
#include "libcommon/base/error.h"
#include "libcommon/base/prefetch_list.h"
#include "libcommon/base/symtab.h"

struct writer;

enum writer_effort {
	WRITER_FAST, /* on the box */
	WRITER_SMALL,
};

/* The descriptor stays the caller's. Nothing is written before the first flush. */
struct writer *writer_create(int fd, enum writer_effort effort);
/* Likewise, but the bytes go to a function, which returns 0 or an errno. */
struct writer *writer_create_with(int (*write)(void *context, const void *bytes, size_t size),
				  void *context, enum writer_effort effort);
void writer_destroy(struct writer *writer);
/* From now on it writes only the types of chunk whose bits are set, by enum chunk_type. */
void writer_allow_only(struct writer *writer, uint32_t types);

/* A later value for a key replaces an earlier one. */
void writer_put_fact(struct writer *writer, const char *key, const char *value);
void writer_put_note(struct writer *writer, const struct record_note *note);
/* Adds to a counter. */
void writer_put_count(struct writer *writer, enum counter counter, uint64_t time_ns,
		      uint64_t count);
uint32_t writer_put_event(struct writer *writer, const struct record_event *event);

uint32_t writer_put_object(struct writer *writer, const struct object_info *info);
/* In any order. Start, size, name and kind are stored. */
void writer_put_symbol(struct writer *writer, uint32_t object, const struct symbol *symbol);
/* In the order in which they were made. */
void writer_put_jit_symbol(struct writer *writer, uint32_t object, const struct jit_symbol *symbol);
/* In any order. Pieces may touch or overlap. */
void writer_put_code(struct writer *writer, uint32_t object, enum arch arch, uint64_t addr,
		     const uint8_t *bytes, size_t size);
/* A whole section, at most once for each object and kind. */
void writer_put_cfi(struct writer *writer, uint32_t object, enum cfi_kind kind, uint64_t elf_vaddr,
		    const void *bytes, size_t size);
void writer_put_poke(struct writer *writer, uint32_t object, const struct text_poke *poke);
void writer_put_lines(struct writer *writer, uint32_t object, const struct record_lines *lines);
void writer_put_type(struct writer *writer, const struct kernel_type *type);
/* The type of the object's one function or variable of that name. */
void writer_put_symbol_type(struct writer *writer, uint32_t object, const char *name,
			    type_ref type);
/* One line of a source file, without its newline. */
void writer_put_source(struct writer *writer, const char *file, uint32_t line, const char *text);

uint32_t writer_put_process(struct writer *writer, const struct record_process *process);
void writer_put_exit(struct writer *writer, uint32_t process, uint64_t time_ns);
uint32_t writer_put_thread(struct writer *writer, const struct record_thread *thread);
void writer_put_life(struct writer *writer, const struct record_life *life);
/* A later one for a process replaces an earlier one. */
void writer_put_command_line(struct writer *writer, uint32_t process, const char *text);
uint32_t writer_put_maps(struct writer *writer, const struct record_maps *maps);

/*
 * The ID of a stack of at most STACK_MAX_DEPTH frames, leaf first; equal stacks share one. The
 * tables behind this are bounded: past their budget the writer forgets them and starts anew.
 */
uint32_t writer_intern_stack(struct writer *writer, enum stack_end end,
			     const struct raw_frame *frames, size_t count);
/* The outer frames of a stack, as the writer knows them. All zeros is none. */
struct stack_prefix {
	uint32_t count;
	uint32_t node;
	uint32_t node_base;
	uint64_t path_hash;
};

/*
 * As many of the leaf's callers as it has seen. Adds to the list what extending them to the leaf
 * will read. It changes nothing, so several threads may call it at once.
 */
struct stack_prefix writer_find_prefix(const struct writer *writer, enum stack_end end,
				       const struct raw_frame *frames, size_t count,
				       struct prefetch_list *list);
/* Whether the next stack may start from the prefix: the writer has not forgotten it. */
bool writer_knows_prefix(const struct writer *writer, const struct stack_prefix *prefix);
/* As writer_intern_stack() for these frames and then those of such a prefix. */
uint32_t writer_extend_stack(struct writer *writer, const struct stack_prefix *prefix,
			     const struct raw_frame *frames, size_t count);
/* The frames that were new in the last stack that was interned. Borrowed until the next. */
const struct raw_frame *writer_new_frames(const struct writer *writer, size_t *ret_count);
/* Samples should come roughly in time order. */
void writer_put_sample(struct writer *writer, const struct record_sample *sample);
/* Before a raw sample: how many frames a reader should find in it, and how many are new to it. */
void writer_expect_frames(struct writer *writer, size_t count, size_t new_count);
void writer_put_raw_sample(struct writer *writer, const struct record_raw_sample *raw);

MUST_USE struct error *writer_flush(struct writer *writer);
/* Flushes, and writes the end marker. */
MUST_USE struct error *writer_finish(struct writer *writer);

uint64_t writer_bytes_written(const struct writer *writer);
/* A bound on what writer_finish() would add now, and on the memory that a flush would free. */
uint64_t writer_bytes_pending(const struct writer *writer);
