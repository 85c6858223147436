/*
 * A kernel's or a module's BTF, read through the cursor: libbpf can add a module's to its kernel's
 * only from a path, which the worker cannot open.
 */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/cursor.h"
#include "libcommon/base/hashmap.h"
#include "libcommon/base/symtab.h"

#include <linux/btf.h>

enum {
	BTF_PROTOTYPE = 13 /* BTF_KIND_FUNC_PROTO, which Linux 4.18's headers lack */
};

/* All zeros is one without types. */
struct btf {
	struct buffer bytes;
	const struct btf *base; /* a module's goes on from its kernel's numbers and strings */
	uint32_t first_id;
	struct cursor types, strings;
	u32_vec offsets;	/* of each type in `types` */
	struct hashmap by_name; /* the types of functions and variables; 0 for namesakes */
};

struct btf_entry {
	uint32_t kind; /* BTF_KIND_*, or BTF_KIND_UNKN if there is no such type */
	const char *name;
	uint32_t size_or_type;
	uint32_t count; /* of members or parameters */
	bool has_bit_fields;
	struct cursor rest;
};

/*
 * Reads `bytes`, which the caller has filled, as far as they make sense. A name that `symbols` has
 * twice gets no type, since BTF does not say whose it is. `base` may be NULL, and is borrowed.
 */
void btf_parse(struct btf *btf, const struct btf *base, const struct symtab *symbols);
void btf_deinit(struct btf *btf);

/* Texts are borrowed from it. */
struct btf_entry btf_get(const struct btf *btf, uint32_t id);
const char *btf_text(const struct btf *btf, uint32_t offset);
/* The type of a function or a variable, or 0. */
uint32_t btf_find_symbol(const struct btf *btf, const char *name);
/* Looks through typedefs and qualifiers. *ret_name, unless that is NULL, gets the last typedef's.
 */
uint32_t btf_strip(const struct btf *btf, uint32_t id, const char **ret_name);
/* In bytes; 0 if it has none. */
uint64_t btf_size(const struct btf *btf, uint32_t id);

static inline uint32_t btf_end_id(const struct btf *btf)
{
	return btf->first_id + (uint32_t)btf->offsets.len;
}
