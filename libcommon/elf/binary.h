/*
 * One ELF file: identity, segments, symbols, CFI and bytes. The file may be hostile, huge, or cut
 * while it is read, so it is read with pread() and every size is checked first. Once it has
 * been modified, every read fails.
 * A binary is for one thread at a time; different binaries may be used in parallel.
 */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"
#include "libcommon/base/symtab.h"

struct binary;

/* Reads the headers and the build ID. Takes over fd, also on failure. */
MUST_USE struct error *binary_open(int fd, struct binary **ret);
/* Likewise for one that lies inside the file. Its own offsets count from `start`. */
MUST_USE struct error *binary_open_at(int fd, uint64_t start, struct binary **ret);
/* Likewise for an image in memory, such as the vdso. Copies it. */
MUST_USE struct error *binary_open_memory(const void *bytes, size_t size, struct binary **ret);
/* The vdso of this very process, or NULL. */
struct binary *binary_open_own_vdso(void);
void binary_destroy(struct binary *binary);

/*
 * Fills arch, id, entry_vaddr and segments, which are borrowed from the binary. Without a GNU
 * build ID, id is a hash of the loaded contents, and the first call reads those.
 */
void binary_describe(struct binary *binary, struct object_info *info);

/*
 * Adds .symtab, .dynsym, MiniDebugInfo and PLT entries, without version suffixes. The caller
 * freezes the table. After an error it holds what could be read.
 */
MUST_USE struct error *binary_read_symbols(struct binary *binary, struct symtab *symtab);

/* One section of call-frame information. Empty if the binary has none. */
struct cfi_section {
	uint64_t elf_vaddr;
	struct buffer bytes; /* decompressed */
};

/*
 * Also finds .eh_frame through the program headers, and makes a Go program's .debug_frame from its
 * runtime's tables. The caller frees ret->bytes.
 */
MUST_USE struct error *binary_read_cfi(struct binary *binary, enum cfi_kind kind,
				       struct cfi_section *ret);
/* Whether the range lies in one segment and could be read. */
MUST_USE bool binary_read(struct binary *binary, uint64_t elf_vaddr, void *out, size_t size);
