/*
 * ELF files that are mapped straight from inside another file: a stored member of a zip or an APK,
 * or a library appended to a program. Whatever the outer file is, such a member starts on a page.
 * Its path is OUTER!/NAME in a zip, and OUTER@0xOFFSET otherwise.
 */
#pragma once

#include "libcommon/elf/binary.h"

/* Whether a mapping from that offset would have any of the binary's segments in it. */
bool container_covers(const struct binary *binary, uint64_t file_offset);
/* The member that a mapping from that offset of the file is of, or NULL. Borrows fd. */
struct binary *container_open_mapped(int fd, uint64_t file_offset);
/* The first member that starts at that offset or after it, or NULL. Borrows fd. */
struct binary *container_open_next(int fd, uint64_t file_offset);

/* What follows the outer file's path in that of the member at `start`. The caller frees it. */
char *container_member_suffix(int fd, uint64_t start);
/* The length of OUTER if the path looks like a member's, else 0. */
size_t container_outer_length(const char *path);
