/* Which of a diff's changes are more than sampling noise. Only for diff.c. */
#pragma once

#include "report/model/diff.h"

struct self_costs {
	struct cost sides[DIFF_SIDES];
};

/*
 * Sets the diff's `scale` and `significant_count`, and each row's figures from its `cost`.
 * `self_costs` holds each row's self cost on both sides.
 */
void diff_judge_rows(struct diff *diff, const struct self_costs *self_costs);
