/* An annotation in the making, and the steps that make it, in their order. */
#pragma once

#include "report/annotate/annotation.h"

/* The function proper, or one of its .cold parts. */
struct part {
	struct image_function code;
	struct buffer bytes; /* as they were when the recording began */
	/* One for each byte: BYTE_* */
	uint8_t *flags;
	/* One for each byte: the instruction that covers it, in a site its first form's.
	 */
	uint32_t *instruction_at;
	uint64_t slide; /* by which KASLR would have moved addresses in bytes from a vmlinux */
};

enum {
	BYTE_SAMPLED = 1, /* an instruction starts here, whatever the decoder thinks */
	BYTE_POKED = 2,
	BYTE_NOT_RELOCATED = 4, /* from a module's file, and the loader would have filled it in */
};

/* What the bytes of a site were for some of the time. */
struct form {
	const uint8_t *bytes;
	uint64_t since_ns; /* when it first came into force */
	uint32_t first_instruction;
	uint32_t instruction_count;
	bool in_time_range;
};

struct form_change {
	uint64_t time_ns; /* 0 for the first */
	uint32_t form;
};

/* Whole instructions that the kernel rewrote during the recording. */
struct site {
	uint64_t start;
	uint64_t end;
	VEC(struct form) forms;
	VEC(struct form_change) changes; /* by time */
};

struct annotator_instruction {
	struct annotation_line line;
	enum target_kind target_kind;
	uint64_t target;
	uint32_t part;
	uint32_t site; /* or NO_ID */
	uint32_t form;
	uint64_t time_ns;   /* when it was in force: a trampoline may not have existed before */
	const char *remark; /* for a line of its own after this one, or NULL */
};

typedef VEC(struct annotator_instruction) annotator_instructions;

struct annotator {
	struct annotation *result;
	const struct selection *selection;
	const struct profile *profile;
	const struct profile_object *object;
	const struct profile_input *input;
	struct catalog *catalog;
	struct image *image;
	struct disasm *disasm;
	enum code_origin origin;
	uint64_t time_ns; /* a moment at which the code ran, for naming what it refers to */
	VEC(struct part) parts;
	u32_vec part_of_function;    /* by the profile's function: a part, or NO_ID */
	VEC(struct text_poke) pokes; /* those with a time that touch a part, by time */
	VEC(struct site) sites;
	annotator_instructions
		instructions; /* by part and address; a site's forms follow each other */
};

/* For a runtime's function without machine code, these two stand for all steps but the counting. */
MUST_USE struct error *source_lines_load(struct annotator *annotator);
void source_lines_lay_out(struct annotator *annotator);

/* Finds the parts and reads their bytes. */
MUST_USE struct error *parts_load(struct annotator *annotator);
/* Collects the pokes and takes the bytes back to before the first. */
void pokes_rewind(struct annotator *annotator);
/* Decodes every part, in the form that it began with. */
void listing_decode(struct annotator *annotator);
/* Adds the sites, and the instructions of their later forms. */
void pokes_add_forms(struct annotator *annotator);
/* Gives each instruction its samples, and names what was called through a pointer. */
void costs_count(struct annotator *annotator);
void costs_list_hits(struct annotator *annotator);
/* Adds the other events of the group, and a column for each. */
void members_count(struct annotator *annotator);
/* Adds what the samples' branch stacks show of each instruction, and the columns for that. */
void branches_count(struct annotator *annotator);
/* Marks what differs from the file, and what changed at an unknown time. */
void marks_add(struct annotator *annotator);
/* Writes the result's lines and hot spots. */
void layout_lines(struct annotator *annotator, bool with_source);
/* Replaces runs of padding, or of all that is cold, by one line each. */
void folds_apply(struct annotator *annotator, const struct annotation_options *options);

/* Appends the instruction at the start of `size` bytes that lie at addr in a part. */
void listing_decode_one(struct annotator *annotator, uint32_t part, const uint8_t *bytes,
			size_t size, uint64_t addr, annotator_instructions *out);
/* Appends the instruction's text with a direct target by name or address. */
void listing_put_text(struct buffer *out, const struct annotator *annotator,
		      const struct annotator_instruction *instruction, struct subject *ret_callee);
/* Copies what `source`, one side of a poke, has for [start, start + size). False if nothing. */
bool pokes_apply(const struct text_poke *poke, const uint8_t *source, uint64_t start, size_t size,
		 uint8_t *bytes);
/* Appends when a form was in force, such as "until 1.204 s". */
void pokes_put_times(struct buffer *out, const struct annotator *annotator, const struct site *site,
		     uint32_t form);

/* The part that holds addr, or NO_ID. */
uint32_t annotator_part_at(const struct annotator *annotator, uint64_t addr);
/* The instruction that covered addr at that time, or NO_ID. */
uint32_t annotator_instruction_at(const struct annotator *annotator, uint64_t addr,
				  uint64_t time_ns);
/* Likewise for a frame of one of our functions. */
uint32_t annotator_instruction_of(const struct annotator *annotator,
				  const struct profile_frame *frame, uint64_t time_ns);
/* The node whose frame has the instruction: machine code stands for what is inlined into it. */
uint32_t annotator_own_stack(const struct annotator *annotator, uint32_t stack);
/* Each result lasts as long as the annotation. This one empties the buffer. */
const char *annotator_keep(struct annotator *annotator, struct buffer *text);
PRINTF_LIKE(2, 3)
const char *annotator_format(struct annotator *annotator, const char *format, ...);
/* Returns its index in the result's callees. */
uint32_t annotator_add_callee(struct annotator *annotator, struct subject subject, uint64_t addr);
