/*
 * What krec has learned of one JVM. It reads that after the sample, when the memory may hold
 * something else. So each thing that it knows is checked again whenever it may have changed, and a
 * sample that could be of either the old or the new gets an unknown frame.
 *
 * The functions here are work, as process_memory.h defines that. Pointers are borrowed until the
 * next call.
 */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/unwind/unwind.h"
#include "record/code/routines.h"
#include "record/runtimes/hotspot/layout.h"

enum {
	JVM_MAX_TEXT = 1024,
	JVM_MAX_INLINED = 64,
};

struct java_method {
	uint64_t bytecode_addr;
	uint32_t bytecode_size; /* 0 for a native method */
	uint32_t routine;
	uint32_t first_line, line_count; /* among the JVM's `lines` */
	uint64_t read_ns;
	uint64_t alive_ns;   /* a sample has shown it to exist then */
	uint64_t trusted_ns; /* earlier samples may be of another at its address */
};

/* A piece of generated code: a compiled method, or a stub. */
struct code_blob {
	uint64_t addr;
	uint64_t start, end; /* of its instructions */
	uint64_t identity;   /* of its kind, size and compile ID */
	uint32_t routine;
	uint32_t frame_size;	 /* in bytes, with the return address; 0 if it has no fixed one */
	uint64_t frame_complete; /* from this address on; or 0 */
	uint64_t checked_ns;	 /* the last epoch in which it was needed, and still there */
	uint64_t trusted_ns;
	uint64_t ended_ns; /* when it was found to be freed or replaced; or 0 */

	/* The rest are for a method. */
	bool is_method;
	uint32_t leaf_samples;
	uint64_t method_addr;
	uint64_t verified_entry;
	uint64_t deopt_handlers[2];
	uint32_t original_pc_offset;
	uint32_t record_count; /* of addresses at which the compiler has recorded a scope */
	uint64_t records_addr, scopes_addr, metadata_addr;
};

/* An address in a blob, as an interrupted instruction or as a return address. */
struct code_site {
	uint32_t blob;
	uint32_t frame_size; /* as far as it is built there, or NO_ID */
	bool has_record;     /* the caller's frame pointer is saved, and the link register too */
	bool is_from_fp;     /* the size counts from the frame pointer, and not the stack pointer */
	bool follows_call;
	uint64_t addr; /* among the routines */
};

/* Set layout.memory, `abi` and `routines`; the rest start as zeros. */
struct jvm {
	struct hotspot_layout layout;
	const struct abi *abi;
	struct routines *routines;
	uint64_t sample_ns;
	uint64_t epoch_ns;
	uint64_t loads, unloads, compiles; /* the JVM's counts */
	uint64_t stirred_ns;  /* when code may last have changed, as far as those tell */
	uint64_t unloaded_ns; /* when the second was last found to have changed */
	/* A method that was alive after this, and is there again now, has been there throughout. */
	uint64_t steady_ns;
	bool is_guessing; /* what is looked up may be a leftover on the stack, and proves nothing */

	VEC(struct java_method) methods;
	struct hashmap method_by_addr;
	VEC(struct bytecode_line {
		uint32_t start;
		uint32_t line;
	}) lines;
	VEC(struct code_blob) blobs;
	VEC(struct blob_place {
		uint64_t start;
		uint32_t blob;
	}) places; /* of the blobs that nothing has replaced, sorted */
	VEC(struct code_site) sites;
	struct hashmap site_by_key;
	struct buffer bytes;
};

/* methods.c */

/*
 * A time by which all that has been read so far had happened. On a busy machine, that can be long
 * after the epoch began.
 */
uint64_t jvm_seen_ns(const struct jvm *jvm);
/* Call it first for each sample. */
void jvm_begin_sample(struct jvm *jvm, uint64_t sample_ns, uint64_t epoch_ns);
/* Whether a class has been unloaded since the epoch began. What was just read may be its heir. */
bool jvm_has_just_unloaded(const struct jvm *jvm);
/* The Method that was at this address at the time of the sample, or NULL if that is not known. */
const struct java_method *jvm_find_method(struct jvm *jvm, uint64_t addr);
/* 0 if it is not known. */
uint32_t jvm_line_at(const struct jvm *jvm, const struct java_method *method,
		     uint32_t bytecode_index);

/* blobs.c */

/* The index of the blob that held the address at the time of the sample, or NO_ID. */
uint32_t jvm_find_blob(struct jvm *jvm, uint64_t runtime_addr);
/* Whether the blob still holds the address, as far as the sample is concerned. */
bool jvm_blob_holds(struct jvm *jvm, uint32_t blob, uint64_t runtime_addr);
/* Forgets all that refers to the routines, and frees it. This is no work. */
void jvm_forget(struct jvm *jvm);
size_t jvm_memory(const struct jvm *jvm);

/* scopes.c */

/* Gives the routine its inlined methods and lines at that instruction. Returns whether the compiler
 * has recorded a scope that ends there. */
bool jvm_describe_address(struct jvm *jvm, const struct code_blob *blob, uint64_t runtime_addr);
/* Gives the routine its instructions, and those things for each. */
void jvm_store_code(struct jvm *jvm, const struct code_blob *blob);

/* sites.c */

/* NULL if no known code was there at the time of the sample. */
const struct code_site *jvm_find_site(struct jvm *jvm, uint64_t pc, bool is_return);

/* walk.c */

/* Set all but the last member. It can be resumed after any read. */
struct jvm_walk {
	struct jvm *jvm;
	const struct stack_copy *stack;
	struct registers *registers;
	bool is_return;
	u64_vec *addrs;	    /* it appends each frame's, among the routines; 0 for unknown ones */
	enum stack_end end; /* as unwind_space's cross() returns it */
};

void jvm_walk(struct jvm_walk *walk);
