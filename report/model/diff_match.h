/*
 * Which functions of two builds are the same. Most go by name. Of those that have samples in only
 * one build, some were renamed: they have a like name, or the same callers and callees. Others are
 * inlined in the other build: there, their caller calls their callees, or has their cost as its
 * own. What is neither is really new, or gone, and takes in those of its callees that are too.
 */
#pragma once

#include "report/model/selection.h"

enum diff_side {
	DIFF_BASE,
	DIFF_NEW,
	DIFF_SIDES,
};

struct diff_match {
	const struct selection *selections[DIFF_SIDES];
	struct strpool
		names; /* without what differs between builds; a letter for the space comes first */
	/* These are by function. A renamed one has its new name on both sides. */
	str_id *name_of[DIFF_SIDES];
	bool *is_dissolved[DIFF_SIDES]; /* its cost is its caller's, as in the other build */
	VEC(struct diff_alias {
		str_id name;
		str_id other; /* its name in the base, or that of a function that is dissolved in it
			       */
		enum diff_side side; /* that has `other` */
		bool is_inlined;     /* or else renamed */
		bool is_beneath;     /* it only counts as inlined: the other side has neither */
	}) aliases;
};

/* The selections are borrowed. */
void diff_match_init(struct diff_match *match, const struct selection *base,
		     const struct selection *new);
void diff_match_deinit(struct diff_match *match);
/* Makes one side's `focus` and `ignore` hold for its own names of the functions that they name. */
void diff_match_widen(struct selection *const sides[DIFF_SIDES], enum diff_side side);

/* The length of a function's name without the suffixes of one build, such as ".isra.0". */
size_t diff_name_length(const char *name);

/* To show. Any bytes but NUL. */
static inline const char *diff_match_text(const struct diff_match *match, str_id name)
{
	const char *text = strpool_get(&match->names, name);
	return *text ? text + 1 : text;
}

/* Of the node's frame, or 0 if that is dissolved. */
static inline str_id diff_match_name_at(const struct diff_match *match, enum diff_side side,
					uint32_t stack)
{
	const struct profile *profile = match->selections[side]->profile;
	const uint32_t function = profile->frames.data[profile->stacks.data[stack].frame].function;
	return match->is_dissolved[side][function] && profile->stacks.data[stack].depth > 1
		       ? 0
		       : match->name_of[side][function];
}
