/* Parses /proc/PID/maps, /proc/modules and ELF notes as sysfs shows them. Input may be hostile. */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/linux/lines.h"
#include "libcommon/linux/perf_record.h"

/*
 * The next line of a maps file, as the record that the kernel would have written, without pid and
 * tid. Its path lives in `path` until the next call. Malformed lines are passed over.
 */
bool proc_text_next_mapping(struct cursor *in, struct buffer *path, struct perf_mmap *ret);

enum {
	MODULE_NAME_SIZE = 64
};

struct module_entry {
	char name[MODULE_NAME_SIZE];
	uint64_t runtime_addr; /* 0 if hidden */
	/* Since Linux 6.4 this sums separate regions, so it does not say where the module ends. */
	uint64_t total_size;
};

bool proc_text_next_module(struct cursor *in, struct module_entry *ret);

/* The GNU build ID among some ELF notes. Empty if there is none. */
struct build_id proc_text_find_build_id(const void *notes, size_t size);
