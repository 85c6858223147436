/* A function's instructions with their costs, source and patches: one model for every view. */
#pragma once

#include "report/annotate/disasm.h"
#include "report/annotate/subject.h"
#include "report/model/event_group.h"

enum annotation_line_kind {
	LINE_INSTRUCTION,
	LINE_PART,   /* `text` names the .cold part that follows */
	LINE_SOURCE, /* `text` is the source line, if it was found, and `comment` its place */
	LINE_FORM,   /* `text` says when the instructions that follow were in force */
	LINE_REMARK, /* `text` says what the file has for the instructions above, or the like */
	LINE_FOLD,   /* `text` says what is left out here */
};

/* Texts are never NULL, and may hold any bytes but NUL: escape them. */
struct annotation_line {
	enum annotation_line_kind kind;
	const char *text; /* an instruction's mnemonic and operands, with its target by name */
	const char *comment;

	/* The rest is for instructions. */
	uint64_t addr;
	uint32_t instruction; /* its index in the tables of members and branches */
	uint32_t offset;      /* from the start of its part */
	uint32_t label;	      /* n if jumps lead here as "Ln", else 0 */
	uint32_t target_line; /* where a direct transfer leads within the function, or NO_ID */
	uint32_t callee;      /* in `callees`: the other function that it leads to, or NO_ID */
	struct cost self;
	struct cost beneath; /* in what it called, or in what interrupted it */
	enum flow flow;
	bool patched;	/* it differs from the file, or changed during the recording */
	bool is_filler; /* such as pads the space between functions */
	uint8_t size;
	uint8_t bytes[INSTRUCTION_MAX_SIZE];
};

/* A source line, or an instruction where no lines are known. */
struct annotation_spot {
	struct cost self;
	uint32_t line;	   /* its hottest instruction */
	const char *place; /* "read_write.c:470" or "+0x1c" */
	const char *text;
};

struct annotation_callee {
	struct subject subject;
	uint64_t addr; /* where it is entered */
};

/* Another event of the group. */
struct annotation_member {
	const char *name;
	struct cost whole; /* under the same filters, in all functions */
	struct cost self;
	struct cost *by_instruction;
};

/* What branch stacks show of one instruction. */
struct branch_counts {
	uint64_t taken;
	uint64_t judged; /* the taken ones of which the CPU says whether it predicted them */
	uint64_t mispredicted;
	/* Of a conditional branch, in code that is known to have run straight up to it. */
	uint64_t reached;
	uint64_t fell_through;
};

enum annotation_column_kind {
	COLUMN_EVENT,
	COLUMN_TAKEN,
	COLUMN_MISPREDICTED,
};

/* columns.h gives its cells. */
struct annotation_column {
	enum annotation_column_kind kind;
	uint32_t member; /* for COLUMN_EVENT */
	const char *heading;
};

struct annotation {
	struct subject subject; /* for a .cold part, the function that it belongs to */
	const char *name;
	const char *object_name;
	struct cost self;  /* 100% of the lines' `self` */
	struct cost total; /* 100% of their `beneath` */
	bool has_source;
	uint32_t asked_line; /* of the address that the subject has, or NO_ID */
	/* Its "instructions" are lines of source, with their numbers as `addr` and `offset`. */
	bool is_by_line;
	uint32_t label_count;
	VEC(struct annotation_line) lines; /* at least one instruction */
	VEC(struct annotation_spot) spots; /* all that have samples, hottest first */
	VEC(struct annotation_callee) callees;
	struct event_group group;	       /* of no events unless one was asked for */
	VEC(struct annotation_member) members; /* its events after the first */
	struct branch_counts *branches;	       /* by instruction; NULL without branch stacks */
	VEC(struct annotation_column) columns;
	/* If asked for: each sample of `self`, with the `instruction` of its line. */
	VEC(struct annotation_hit {
		uint32_t sample;
		uint32_t instruction;
	}) hits;
	VEC(const char *) notes; /* what a reader must know, such as that patches are not shown */
	struct arena texts;
};

/* All zeros gives the defaults. */
struct annotation_options {
	enum syntax syntax;
	bool no_source;
	bool keeps_padding;
	bool only_hot; /* runs of lines without samples are folded */
	bool group;    /* the other events of the group, beside the selection's */
	bool lists_hits;
};

/*
 * Counts the samples that pass the selection's sample filters. The result borrows from the profile
 * and the catalog, but not from the selection. The error says why there is no code to show.
 */
MUST_USE struct error *annotation_create(const struct selection *selection, struct catalog *catalog,
					 const struct subject *subject,
					 const struct annotation_options *options,
					 struct annotation **ret);
/* Accepts NULL. */
void annotation_destroy(struct annotation *annotation);

static inline void annotation_destroy_at(struct annotation **annotation)
{
	annotation_destroy(*annotation);
}

#define AUTO_ANNOTATION CLEANUP(annotation_destroy_at)

/* Positive if `a` is hotter: by self cost, then by what is beneath it, then by its branches. */
int annotation_compare_heat(const struct annotation *annotation, const struct annotation_line *a,
			    const struct annotation_line *b);
/* The first of the hottest instructions. */
uint32_t annotation_hottest_line(const struct annotation *annotation);
/* The first instruction that covers addr, or NO_ID. */
uint32_t annotation_line_at(const struct annotation *annotation, uint64_t addr);
