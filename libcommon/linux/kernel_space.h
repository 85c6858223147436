/* Which code is where in the kernel at one moment, and kernel callchains as frames. */
#pragma once

#include "libcommon/base/hashmap.h"
#include "libcommon/linux/kallsyms.h"
#include "libcommon/linux/perf_record.h"

/* x86-64 keeps the kernel, modules, BPF and trampolines in the top 2 GB. */
#define X86_64_TEXT_START UINT64_C(0xffffffff80000000)

/* Set the first four members; the rest start as zeros. */
struct kernel_space {
	enum arch arch;
	uint32_t unknown_object;
	/* Called when an address is first seen in a unit, with the function there. May be NULL. */
	void (*on_function)(void *context, uint32_t object, const struct symbol *function);
	void *context;

	struct address_space ranges;
	const struct kernel_unit *kernel;
	VEC(struct kernel_place {
		uint32_t object;
		const struct kernel_unit *unit;
	}) units;
	struct hashmap seen; /* an address, to its object and what kind of code it is */
};

/* Puts the unit's text in place of whatever was there. It is borrowed until it is removed. */
void kernel_space_add(struct kernel_space *space, const struct kernel_unit *unit, uint32_t object);
void kernel_space_remove(struct kernel_space *space, uint32_t object);
/* Takes a range from its owner, such as a module's init code once that is freed. */
void kernel_space_unmap(struct kernel_space *space, uint64_t start, uint64_t end);
/* The object whose code is at the address, or NO_ID. */
uint32_t kernel_space_find(const struct kernel_space *space, uint64_t runtime_addr);

/* The frame of an instruction there. */
struct raw_frame kernel_space_frame_at(struct kernel_space *space, uint64_t runtime_addr);
/* The function or variable that surely holds the address, or NULL. Borrowed from its unit. */
const struct symbol *kernel_space_find_symbol(struct kernel_space *space, uint64_t runtime_addr);
/*
 * Writes the sample's kernel frames, leaf first, and returns how many; `max` is at least 1. Words
 * that cannot be code are left out, and one unknown frame at offset 0 marks the gap.
 */
size_t kernel_space_frames(struct kernel_space *space, const struct perf_sample *sample,
			   struct raw_frame *frames, size_t max);
void kernel_space_deinit(struct kernel_space *space);
