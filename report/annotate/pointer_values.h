/* What is known of the registers and the stack at one instruction, and how an instruction changes
 * it. */
#pragma once

#include "report/annotate/pointers.h"

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_CONSTANT,
	VALUE_VARIABLE,	  /* the address `number`, of this CPU's or another's if it is per CPU */
	VALUE_POINTER,	  /* `number` bytes into something of the type */
	VALUE_STACK,	  /* `number` bytes from the stack pointer at the entry */
	VALUE_CPU_OFFSET, /* plus `number` */
};

struct value {
	uint64_t number;
	type_ref type;
	/* It is `drift` more than what arose at that place in the code; 0 if that is not known. */
	uint32_t source;
	int32_t drift;
	uint8_t kind;	 /* enum value_kind */
	bool is_indexed; /* something unknown has been added */
};

enum {
	MAX_SLOTS = 24,
	SOURCES_PER_STEP = 2 + MOVE_REGISTERS,
};

struct machine {
	struct value registers[MOVE_REGISTERS];
	uint32_t slot_count;
	struct slot {
		int64_t offset;
		struct value value;
	} slots[MAX_SLOTS];
};

/* What the rules need to know of one instruction. */
struct pointer_step {
	uint64_t addr;
	uint32_t first_source; /* it may use SOURCES_PER_STEP from this on */
	uint64_t target;       /* of a direct transfer, or 0 */
	struct move move;
	enum flow flow;
};

struct pointer_rules {
	const struct pointer_search *search;
	struct type_table *types;
	uint64_t steps;	  /* left for the table's lookups */
	bool is_learning; /* from the parameters of callees */
	VEC(struct lesson {
		struct value value; /* what a source is; unknown if the calls disagree */
		uint32_t size;	    /* of its type */
	}) lessons;
	struct hashmap lesson_by_source;
	struct buffer *text; /* for what an instruction accesses; NULL until that is settled */
	bool names_variable; /* that text does */
};

/* As the function finds it. */
void pointer_values_start(struct pointer_rules *rules, struct machine *machine);
/* Where paths have met, just before that step. */
void pointer_values_resume(struct pointer_rules *rules, const struct pointer_step *step,
			   struct machine *machine);
void pointer_values_step(struct pointer_rules *rules, const struct pointer_step *step,
			 struct machine *machine);
/* Keeps in `machine` what `other` agrees with. Returns whether that changed it. */
bool pointer_values_join(struct machine *machine, const struct machine *other);
