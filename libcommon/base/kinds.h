/* The vocabulary that every layer shares. The numbers are stored in recordings: only append. */
#pragma once

#include "libcommon/base/compiler.h"

enum arch {
	ARCH_UNKNOWN = 0,
	ARCH_X86_64 = 1,
	ARCH_I386 = 2,
	ARCH_ARM64 = 3,
	ARCH_COUNT,
};

/* An object is one body of code, for as long as it stays the same code. */
enum object_kind {
	OBJECT_UNKNOWN_USER = 0,   /* user addresses that no known mapping holds */
	OBJECT_UNKNOWN_KERNEL = 1, /* kernel addresses whose owner is not known */
	OBJECT_BINARY = 2,	   /* an executable or a shared library */
	OBJECT_VDSO = 3,
	OBJECT_JIT = 4, /* the anonymous executable memory of one process */
	OBJECT_KERNEL = 5,
	OBJECT_MODULE = 6,     /* one load of a module */
	OBJECT_BPF = 7,	       /* one BPF program or trampoline */
	OBJECT_TRAMPOLINE = 8, /* an ftrace trampoline or a page of kprobe slots */
	/* The functions of a language runtime, at addresses that krec has made up. */
	OBJECT_PYTHON = 9,
	OBJECT_JVM = 10,
	OBJECT_KIND_COUNT,
};

/* What holds for every object of a kind. Ask this, and never compare kinds by their numbers. */
struct object_traits {
	const char *name;  /* of the kind, in machine-readable output */
	const char *label; /* what tables call such an object, or NULL if its path names it */
	bool is_kernel;
	bool is_unknown;   /* it stands for addresses without an owner, and has no symbols */
	bool is_elf;	   /* it has segments and CFI, and its frames hold file offsets */
	bool is_generated; /* made at run time, so no file holds its code */
	/* Of a language runtime: its frames come with their lines, and most have no machine code.
	 */
	bool is_runtime;
	bool recompiles; /* functions of one name are versions of the same */
	/* Of a runtime: how the names of its own binaries start, with a space between each two. */
	const char *binaries;
};

enum symbol_kind {
	SYMBOL_FUNCTION = 0,
	SYMBOL_DATA = 1, /* names an operand, never a frame */
};

/* Why a stack stops where it does. The outermost frame's object is the one responsible. */
enum stack_end {
	END_NO_USER = 0,       /* no user stack is due: a kernel thread, or no call graphs */
	END_COMPLETE = 1,      /* the thread's root was reached */
	END_STACK_COPY = 2,    /* the stack is deeper than the copy of it */
	END_NO_RULE = 3,       /* no CFI, and neither instructions nor frame pointer tell */
	END_NO_BINARY = 4,     /* the file behind the mapping could not be read */
	END_UNMAPPED = 5,      /* an address outside every known executable mapping */
	END_BAD_RULE = 6,      /* the CFI is malformed, or leads nowhere */
	END_DEPTH_LIMIT = 7,   /* STACK_MAX_DEPTH, or the kernel's limit on a callchain */
	END_FRAME_POINTER = 8, /* the kernel's frame-pointer chain stops here */
	END_NO_STACK = 9,      /* the kernel gave no stack bytes: exec, exit, a page not present */
	END_SHED = 10,	       /* krec was behind and did not unwind */
	END_DAMAGED = 11,      /* the rest was in a part of the file that is lost */
	END_OTHER_STACK = 12,  /* the rest is on a stack that was not copied */
	END_BELOW_STACK = 13,  /* the frame is described by a word below the stack pointer */
	END_UNSAMPLED_WAIT = 14, /* a wait that was timed, but whose stack was not taken */
	END_BRANCH_STACK = 15,	 /* the CPU's own stack of calls (LBR) stops here */
	END_PACKED = 16,	 /* --max-size gave up the rest */
	STACK_END_COUNT,
};

/* Kernel and user frames together. */
enum {
	STACK_MAX_DEPTH = 4096
};

enum thread_kind {
	THREAD_TASK = 0,
	THREAD_IDLE = 1,
	THREAD_OUTSIDE = 2, /* not in the recorder's PID namespace */
	THREAD_KIND_COUNT,
};

/* What an event's periods measure. */
enum event_unit {
	UNIT_COUNT = 0,
	UNIT_CPU_NS = 1,
	UNIT_OFF_CPU_NS = 2, /* a sample's time is when the wait ended */
	EVENT_UNIT_COUNT,
};

/* What went wrong while recording, as running totals. */
enum counter {
	COUNTER_LOST = 0,	   /* samples that the kernel dropped from a full ring */
	COUNTER_DROPPED = 1,	   /* samples that krec dropped to stay within its memory */
	COUNTER_LOST_SIDEBAND = 2, /* mapping and task records that the kernel dropped */
	COUNTER_THROTTLED = 3,	   /* times that the kernel throttled an event */
	COUNTER_SKIPPED = 4,	   /* records of a type that the reader does not know */
	COUNTER_COUNT,
};

enum {
	BUILD_ID_MAX = 32
};

struct build_id {
	uint8_t size; /* 0 when there is none */
	/* The binary has no GNU build ID, and these bytes are a hash of its contents. */
	bool is_content_hash;
	uint8_t bytes[BUILD_ID_MAX];
};

struct build_id_text {
	char text[2 * BUILD_ID_MAX + 1];
};

/* A PT_LOAD. */
struct segment {
	uint64_t file_offset;
	uint64_t elf_vaddr;
	uint64_t file_size;
	bool executable;
};

/* Where the loader put one of a module's sections. */
struct module_section {
	const char *name;
	uint64_t runtime_addr;
};

/*
 * An object's identity. Two kinds of position refer into an object:
 *   offset   in frames and mappings: the file offset for a binary or the vdso,
 *   addr     in symbols, code and lines: the ELF address for those two.
 * For every other kind, both are the runtime address.
 */
struct object_info {
	enum object_kind kind;
	enum arch arch;
	/* A binary's path as its process saw it; the name of a module, BPF program or trampoline.
	 */
	const char *path;
	struct build_id id;
	/* Kernel kinds: the text's range, which for the kernel itself starts at _stext. */
	uint64_t runtime_addr;
	uint64_t size;
	/* Kernel kinds: when it was first seen, or 0 if it was there from the start. */
	uint64_t loaded_ns;
	uint64_t entry_vaddr; /* of a binary, or 0 */
	uint32_t pid;	      /* of JIT code */
	/* Empty for a binary that could not be read: its addresses are then file offsets. */
	const struct segment *segments;
	size_t segment_count;
	const struct module_section *sections;
	size_t section_count;
};

/* One frame, before it has a name. */
struct raw_frame {
	uint64_t offset;
	uint32_t object;
	/* A return address: look up offset - 1. False for a sampled or interrupted instruction. */
	bool is_return;
};

static inline bool raw_frame_equal(const struct raw_frame *a, const struct raw_frame *b)
{
	return a->offset == b->offset && a->object == b->object && a->is_return == b->is_return;
}

/* An executable mapping. Ranges are half-open. */
struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset; /* in the object, of `start` */
	uint32_t object;
};

/* What the kernel saved of a thread's user state, for unwinding. */
struct user_state {
	enum arch arch;		 /* the thread's ABI: ARCH_I386 for a 32-bit one on x86-64 */
	uint64_t regs_mask;	 /* which registers follow, by perf_event's numbering */
	const uint8_t *regs;	 /* 8 bytes each, lowest number first; not aligned */
	const uint8_t *stack;	 /* from the stack pointer up */
	size_t stack_size;	 /* the bytes really copied */
	bool stack_filled;	 /* the copy took all the room it had, so there may be more */
	const uint8_t *fp_chain; /* the kernel's user callchain, leaf first; 8 bytes each */
	size_t fp_chain_len;
};

enum cfi_kind {
	CFI_EH_FRAME = 0,
	CFI_DEBUG_FRAME = 1,
	CFI_EH_FRAME_HDR = 2, /* only speeds up the search, and is not stored in recordings */
	CFI_KIND_COUNT,
};

/* The kernel changed `size` bytes of its text. */
struct text_poke {
	uint64_t time_ns;
	uint64_t runtime_addr;
	const uint8_t *old_bytes;
	const uint8_t *new_bytes;
	uint32_t size;
	/* Found by reading the text again: it happened at some moment before time_ns. */
	bool time_unknown;
};

/* A line of a perf map, or a jitdump's record of loaded code. */
struct jit_symbol {
	uint64_t start;
	uint64_t size;
	/* When it took its range over. A later symbol with the same time wins. */
	uint64_t since_ns;
	/* From a perf map: since_ns only decides between overlapping symbols. */
	bool time_is_rough;
	uint32_t cfi_size;
	const char *name;
	const uint8_t *code; /* `size` bytes, or NULL */
	/* An .eh_frame, taken to follow the code at the next multiple of 8 from its start. */
	const uint8_t *cfi;
};

enum {
	JIT_MAX_CFI_SIZE = 1 << 18
};

/* One level of what an address stands for. Chains run from the innermost inlined function out. */
struct source_line {
	const char *function; /* mangled; not used in the last level, the physical function */
	const char *file;     /* "" if unknown */
	uint32_t line;	      /* 0 if unknown; in outer levels, the line of the call */
};

/* "x86_64", "i386", "aarch64" or "unknown", as uname spells them. */
const char *arch_name(enum arch arch);
enum arch arch_from_name(const char *name);
enum arch arch_of_host(void);

extern const struct object_traits object_traits[OBJECT_KIND_COUNT];

static inline bool object_kind_is_kernel(enum object_kind kind)
{
	return object_traits[kind].is_kernel;
}

/* Whether views show it as a JIT's. */
static inline bool object_kind_is_jit(enum object_kind kind)
{
	return object_traits[kind].is_generated && !object_traits[kind].is_kernel;
}

/* Whether a binary of that name is part of a language runtime itself. */
bool binary_is_of_runtime(const char *name);

/* False if either is empty. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
struct build_id_text build_id_format(const struct build_id *id);

/* The one address translation: through the PT_LOAD that holds the position. False if none does. */
bool segments_to_vaddr(const struct segment *segments, size_t count, uint64_t file_offset,
		       uint64_t *ret_elf_vaddr);
/* The ELF address of a mapping's first byte, which can lie in the page before its segment. */
bool segments_to_mapped_vaddr(const struct segment *segments, size_t count, uint64_t file_offset,
			      uint64_t *ret_elf_vaddr);
bool segments_to_offset(const struct segment *segments, size_t count, uint64_t elf_vaddr,
			uint64_t *ret_file_offset);
