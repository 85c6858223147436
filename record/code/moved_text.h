/*
 * Finds text that a process has replaced by a copy, as those do that put it on huge pages. The copy
 * is anonymous memory, a memfd or a file on hugetlbfs, and may be any part of the text of a program
 * or a library. What gives it away is the rest of the binary, which is still mapped around it.
 */
#pragma once

#include "libcommon/base/arena.h"
#include "libcommon/base/buffer.h"
#include "libcommon/linux/perf_record.h"

struct moved_piece {
	struct perf_mmap neighbour; /* a mapping through which the binary can be opened */
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
};

/* All zeros is an empty list. */
struct moved_text {
	VEC(struct moved_piece) pieces;
	struct arena paths;
};

/* Takes what request_maps() gave for key_ns. This opens files: call it through a guard. */
void moved_text_find(uint32_t tid, uint64_t key_ns, const struct buffer *maps,
		     struct moved_text *moved);
void moved_text_deinit(struct moved_text *moved);
