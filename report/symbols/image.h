/*
 * All that is known of one object's code: what the recording holds, and what a local file with the
 * same build ID adds. Local files are looked for on first need, once. For one thread at a time.
 * Addresses are object addresses (see struct object_info), and results are borrowed until the
 * catalog is destroyed.
 */
#pragma once

#include "libcommon/jit/jit_tables.h"
#include "libcommon/unwind/table.h"

struct image;

const struct object_info *image_info(const struct image *image);

/* What the recording holds. Each copies its arguments, and ends the loan of earlier results. */
void image_add_symbol(struct image *image, const struct symbol *symbol);
void image_add_jit_symbol(struct image *image, const struct jit_symbol *symbol);
void image_add_code(struct image *image, uint64_t addr, const void *bytes, size_t size);
void image_add_poke(struct image *image, const struct text_poke *poke);
void image_add_lines(struct image *image, uint64_t start, uint64_t size,
		     const struct source_line *chain, size_t depth);
/* Takes over the section's bytes. */
void image_add_cfi(struct image *image, enum cfi_kind kind, struct cfi_section *section);
/* For a perf.data: takes over the binary that the caller found and checked. */
void image_adopt_binary(struct image *image, struct binary *binary, const char *path);

/* For a runtime that ran on this very machine: its source files count if they are older. */
void image_trust_sources(struct image *image, uint64_t recorded_unix_ns);

/* The recorded symbol that started at the address, at the last mark or lookup; or NULL. */
const struct symbol *image_marked_symbol_at(struct image *image, uint64_t addr);
void image_mark_symbols(struct image *image);
/* How many symbols of both kinds have been added. */
size_t image_symbol_count(const struct image *image);

/* The object address for a frame's offset. */
uint64_t image_offset_to_addr(const struct image *image, uint64_t offset);

struct image_function {
	uint64_t start;
	uint64_t size;
	const char *name;    /* mangled; "" if only its CFI range is known */
	uint32_t jit_symbol; /* which of a JIT's symbols it is, else NO_ID */
};

/* The function that covers addr. Only for JIT code does the time matter. */
bool image_find_function(struct image *image, uint64_t addr, uint64_t time_ns,
			 struct image_function *ret);
/* Likewise, but quicker: it leaves out those that only CFI tells of. */
bool image_find_named_function(struct image *image, uint64_t addr, uint64_t time_ns,
			       struct image_function *ret);
/* The symbol behind an image_function.jit_symbol. */
const struct jit_symbol *image_jit_symbol(const struct image *image, uint32_t index);
/* Whether image_find_function() can give different answers for addr at different times. */
bool image_depends_on_time(struct image *image, uint64_t addr);
/* How long its answer at that time holds. */
struct jit_tenure image_jit_tenure(struct image *image, uint64_t addr, uint64_t time_ns);
/* For JIT code of which any has CFI: as jit_tables_narrow(). Returns the work that it took. */
uint64_t image_narrow_jit_region(struct image *image, uint64_t addr, uint64_t time_ns,
				 struct unwind_region *region);
/* Whether an unwind table covers the address. */
bool image_has_cfi_at(struct image *image, uint64_t addr);
/* The recorded symbols, with those of a local file once one has been read. Frozen. */
const struct symtab *image_symbols(struct image *image);
/*
 * Steps, by address, through the functions of image_symbols() whose names agree with `name` up to
 * ".cold", and rarely another. Start with NULL for `previous`; NULL ends it.
 */
const struct symbol *image_next_relative(struct image *image, const char *name,
					 const struct symbol *previous);
/* From the recorded CFI and any better that a local file has. NULL if there is none. */
struct unwind_table *image_unwind_table(struct image *image);

/* What addr stands for, innermost first. Returns the chain's depth, or 0. Valid until the next. */
size_t image_find_lines(struct image *image, uint64_t addr, const struct source_line **ret_chain);

enum code_origin {
	CODE_MISSING,
	CODE_RECORDED,
	CODE_FROM_FILE, /* a local file's; for kernel code that means without its patches */
};

/* Appends the function's bytes as they were captured, or nothing. */
enum code_origin image_read_code(struct image *image, const struct image_function *function,
				 struct buffer *out);
/* All changes to the image's text, by time. */
const struct text_poke *image_pokes(struct image *image, size_t *ret_count);

enum patch_kind {
	PATCH_UNKNOWN,
	PATCH_ALTERNATIVE,
	PATCH_STATIC_KEY,
	PATCH_STATIC_CALL,
	PATCH_RETURN_THUNK,
	PATCH_RETPOLINE,
	PATCH_CALL_THUNK,
	PATCH_ENDBR,
	PATCH_FTRACE,
	PATCH_SMP_LOCK,
	PATCH_PARAVIRT,
	PATCH_RUNTIME_CONSTANT,
};

/* Why a byte of a module's file may differ from what was loaded. */
enum {
	UNSURE_NOT_RELOCATED = 1, /* the relocation's result cannot be worked out */
	UNSURE_BY_NAME = 2,	  /* it leads to a symbol of the right name, perhaps a namesake */
};

/*
 * For the kernel and modules: the bytes that the matching vmlinux or .ko has at addr, relocated as
 * they were at load. Sets unsure[i] to 0 or an UNSURE_* value. A vmlinux's absolute addresses
 * follow KASLR only where the recording has the code. False if no file matches.
 */
bool image_read_original(struct image *image, uint64_t addr, size_t size, uint8_t *bytes,
			 uint8_t *unsure);
/* How far KASLR moved the kernel from its matching vmlinux. 0 for all else. */
uint64_t image_kernel_slide(struct image *image);
/* The kind of patch that the file's sections foresee in [addr, addr + size). */
enum patch_kind image_patch_kind(struct image *image, uint64_t addr, size_t size);
