/*
 * The columns that a listing has beside its own event's cost: the other events of the group, and
 * what branch stacks say of each branch. Every view of an annotation goes through the same list.
 */
#pragma once

#include "libcommon/base/text.h"
#include "report/annotate/annotation.h"

/* "12.50%", "90.0% of 200", "12k" or "". */
struct short_text annotation_cell(const struct annotation *annotation,
				  const struct annotation_column *column,
				  const struct annotation_line *line);
/* The length of the column's longest cell. */
int annotation_cell_width(const struct annotation *annotation,
			  const struct annotation_column *column);
/* How often a branch stack shows the line's instruction, taken or not. */
uint64_t annotation_branch_count(const struct annotation *annotation,
				 const struct annotation_line *line);
/* Whether the line has a cost of any event, or a branch that ran. */
bool annotation_line_is_sampled(const struct annotation *annotation,
				const struct annotation_line *line);
/* Appends the ratios of the function's self costs, such as "IPC 1.93, Br. miss 0.40%", if any. */
void annotation_put_ratios(struct buffer *out, const struct annotation *annotation);
/* A sentence that explains the column, or NULL if the one before it has said the same. */
const char *annotation_legend(const struct annotation_column *column);
