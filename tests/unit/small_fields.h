/*
 * A recording of a small made-up program whose samples have fields. `main` calls `loop`:
 *
 *   for (n = 8; n; n--)     the jne at its end is taken 7 times of 8
 *     if (n & 3)            this je is taken 2 times of 8, and mispredicted on one of them
 *       leaf();             its js is never taken, and it has no samples
 *
 * cycles has 10 samples of period 100, each with the branches of one whole call of `loop`. The
 * first five are on the test in thread "one", and the rest on the dec in thread "two". Its group's
 * other event, instructions, has counted 100 for each of the former and 300 for each of the latter.
 *
 * io has 10 samples in `main`, with the fields size, pid, name and duration:
 *   6  512, 7, a name with quotes and markup, 1 us
 *   3  4096, 7, "log", 10 us
 *   1  4096, 8, no name, 64 us
 * The event unused has no samples.
 */
#pragma once

#define SMALL_FIELDS_NAME "a \"<b>\" \\"

enum small_branches {
	BRANCHES_WHOLE,
	BRANCHES_FILTERED, /* as by -j cond */
	BRANCHES_UNJUDGED, /* the CPU says nothing of predictions */
	BRANCHES_BROKEN,   /* in place of whole calls, the stacks of put_broken() */
};

/* Returns its path, which lasts as long as the process. The caller frees the text. */
char *small_fields_write(enum small_branches variant);
