/* Where a table's rows are in the stack tree. Only for table.c and calltree.c. */
#pragma once

#include "report/model/groups.h"
#include "report/model/table.h"

/* A row's outermost frame in the stacks [first, end) of the table's groups. */
struct occurrence {
	uint32_t stack;
	uint32_t first;
	uint32_t end;
	uint32_t next; /* of the same row, or NO_ID */
};

struct row_index {
	uint32_t group;
	uint32_t class;
	uint32_t last_self; /* the last of the groups' stacks that ends in the row, or NO_ID */
	uint32_t first_occurrence; /* or NO_ID */
};

struct table_index {
	struct stack_groups groups;
	uint32_t *frame_class; /* NO_ID for frames that the code filters drop */
	const bool *dissolved; /* by function, or NULL */
	size_t class_count;
	VEC(struct row_index) rows; /* by ID; each group's are consecutive */
	uint32_t *previous_self;    /* for each of the groups' stacks, the one before in its row */
	VEC(struct occurrence) occurrences;
};

/* Fills in the occurrences of a table with totals, unless it has them. */
void table_find_occurrences(struct table *table);
