/* The entries of a folder in /proc or /sys. A folder that cannot be read has none. */
#pragma once

#include "libcommon/base/vec.h"

struct folder {
	char **data;
	size_t len;
	size_t cap;
};

/* The names, sorted, without those that start with a dot. */
PRINTF_LIKE(1, 2) struct folder folder_list(const char *path_format, ...);
void folder_deinit(struct folder *folder);
#define AUTO_FOLDER CLEANUP(folder_deinit)
