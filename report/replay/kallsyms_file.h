/* The copy of /proc/kallsyms that a user gives with --kallsyms, which may have travelled badly. */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"

/* Reads it as whole lines of text, decompressed. The error starts with the option and the path. */
MUST_USE struct error *kallsyms_file_read(const char *path, struct buffer *out);

struct kallsyms_fault {
	const char *cause; /* a predicate, such as "is empty"; NULL if nothing is wrong */
	const char *remedy;
};

/* Why the text cannot name a kernel's functions. */
struct kallsyms_fault kallsyms_file_check(const struct buffer *text);
/* The address of a symbol, or 0. */
uint64_t kallsyms_file_find(const struct buffer *text, const char *name);
bool kallsyms_file_has_address(const struct buffer *text, uint64_t runtime_addr);
