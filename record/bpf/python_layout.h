/*
 * Where each version of CPython keeps what krec reads, and the form in which it is passed on. For
 * the BPF program too.
 *
 * One call of the evaluator, a C function, executes a *run* of Python frames. A run's *marker* is
 * an address in that call's own frame on the C stack, and so tells where among the native frames
 * the run belongs.
 */
#pragma once

#include "record/bpf/extras.h"

enum python_runs {
	PYTHON_RUNS_OF_ONE,	    /* each frame is a run, and has no marker */
	PYTHON_RUNS_TO_FLAG,	    /* a flag is on a run's outermost frame; its C frame marks it */
	PYTHON_RUNS_TO_ENTRY_FRAME, /* a frame that the evaluator owns follows, and is the marker */
};

/* The members are offsets, but for the first three and frame_size. */
struct python_layout {
	uint8_t minor; /* of the version 3.N */
	uint8_t runs;  /* enum python_runs */
	bool has_c_frames;
	uint8_t thread_id, thread_frame;
	uint8_t c_frame_current, c_frame_previous;
	uint8_t frame_size, frame_code, frame_previous, frame_instruction, frame_flag;
	uint8_t code_first_line, code_name, code_file, code_lines;
	uint8_t code_instructions; /* 0 if a frame has an index, and not a pointer */
	uint8_t ascii_data, text_data;
};

enum {
	PYTHON_OWNED_BY_EVALUATOR = 3, /* and the owners after it */
	PYTHON_PRINT_IS_WHOLE = 1,
	PYTHON_MAX_ENTRIES = 1600,
	PYTHON_MET_CODES = 128,
	/* Bytes that are read of a code object. */
	PYTHON_MAX_NAME = 1024,
	PYTHON_MAX_FILE = 2048,
	PYTHON_MAX_LINES = 28 * 1024,
};

/* A frame, or with a print of 0 the marker of the run before it. */
struct python_entry {
	uint64_t addr; /* of its code object */
	uint32_t print;
	int32_t position; /* in its bytecode; negative before the first instruction */
};

enum python_end {
	PYTHON_END_ROOT,
	PYTHON_END_DEPTH,
	PYTHON_END_BROKEN,
};

struct python_code {
	uint32_t first_line;
	uint16_t name_size, file_size, lines_size;
	uint8_t name_width, file_width;
	uint8_t bytes[PYTHON_MAX_NAME + PYTHON_MAX_FILE + PYTHON_MAX_LINES]; /* those, in turn */
};

struct python_walk {
	struct python_layout layout;
	void *memory; /* for python_read() */
	uint64_t frame;
	uint64_t c_frame;
	uint64_t code_type;
	/* The code of a running frame cannot be freed, so one walk need read it only once. */
	struct python_met {
		uint64_t addr;
		uint32_t print;
		uint32_t walk;
	} met[PYTHON_MET_CODES];
	uint32_t number;   /* of this walk */
	uint64_t new_code; /* what the last step has read, or 0 */
	uint32_t new_print;
	uint32_t count;
	uint64_t object[32];
	/* These two are an extra. */
	struct extra_header header;
	struct python_entry entries[PYTHON_MAX_ENTRIES];
};

/* Lowers a variable to at most that much, in a way that the verifier can follow. */
#define PYTHON_LIMIT(variable, most)                              \
	({                                                        \
		uint64_t limited_ = (variable);                   \
		__asm__ volatile("" : "+r"(limited_));            \
		limited_ = limited_ > (most) ? (most) : limited_; \
		__asm__ volatile("" : "+r"(limited_));            \
		(variable) = limited_;                            \
	})

/* NULL for a version that is not supported. Not for the BPF program. */
const struct python_layout *python_layout_find(uint32_t minor);
