/* Where the kernel modules under some folders are, by name. Each folder is read once. */
#pragma once

#include "libcommon/base/vec.h"

struct module_index;
typedef VEC(const char *) module_paths;

/* Appends the files that may be that module, borrowed from the index. Makes *index if it is NULL.
 */
void module_index_find(struct module_index **index, const char *folder, const char *module_name,
		       module_paths *out);
/* Accepts NULL. */
void module_index_destroy(struct module_index *index);
