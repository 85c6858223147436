/*
 * Visits the instructions that control can reach from an address, each once, with the state that
 * one path to it leaves. Calls are stepped over, and are taken to change no register: code that
 * needs one afterwards knows that it is kept. Since a call may never return, paths that cross
 * fewer calls come first.
 */
#pragma once

#include "libcommon/unwind/code/symbolic.h"
#include "libcommon/unwind/code/text.h"

struct path {
	uint64_t elf_vaddr;
	uint32_t calls;
	uint32_t length; /* in instructions */
	/* The least that was on the stack at a call, and the first and last call made so. */
	struct value call_sp;
	uint64_t call_targets[2];
	/* Of the last call. */
	uint64_t after_call;
	uint64_t last_target;
	struct value lost_link;
	uint8_t compared; /* with the stack pointer, by the instruction before; or OPERAND_OTHER */
	uint8_t marks;	  /* the caller's own */
	struct symbolic state;
};

struct paths {
	struct code_text *text;
	/* The instruction that is being visited, and the state before it. */
	struct path path;
	struct operation operation;
	bool is_abandoned;

	struct hashmap visited;
	VEC(struct path) branches;
	VEC(struct path) after_calls;
	size_t after_calls_taken;
	bool is_started;
	bool is_cut_short; /* some path was given up, for its number or an unknown instruction */
	uint32_t nesting;  /* in searches for whether a callee returns */
};

void paths_init(struct paths *paths, struct code_text *text, uint64_t elf_vaddr);
void paths_deinit(struct paths *paths);
/* Moves to the next instruction. Set is_abandoned to go no further along the last one's path. */
bool paths_next(struct paths *paths);

/* Notes on the path that a call was made just now. */
void paths_note_call(struct paths *paths, uint64_t target);
/* False if it can be seen that the path's last call does not come back. */
bool paths_may_go_on(const struct paths *paths);
/* The number of the system call being visited, or -1. */
int32_t paths_syscall(const struct paths *paths);

static inline bool paths_have_visited(const struct paths *paths, uint64_t elf_vaddr)
{
	return hashmap_get(&paths->visited, elf_vaddr) != NO_ID;
}
