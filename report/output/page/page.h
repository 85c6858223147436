/*
 * The page of --export html: one offline file with the viewer in report/output/assets, and the
 * whole profile as JSON. assets/profile.js reads what the files of this folder write.
 *
 * The viewer adds up all costs itself, from *cells*: the samples of one stack and thread in one
 * slice of time. A cell's *tag* is the row of its wait, or the instruction that it fell on.
 */
#pragma once

#include "report/model/flame.h"
#include "report/output/json.h"
#include "report/output/output.h"

/* One event's part of the page, or a diff's. */
struct page {
	struct output *output;
	struct buffer json; /* not yet written */
	struct flame flame;
	uint64_t slice_ns;
	uint32_t *tag_of_sample; /* of the new side; 0 for none, and else one more than the tag */
};

/* Moves what JSON there is to the output, where it cannot end its element. Call it after a value.
 */
void page_drain(struct page *page);
/* Appends the text as a member, or as an element for a NULL key, and empties it. */
void page_put_text(struct page *page, const char *key, struct buffer *text);

/* Each appends members to the event's object. The first two set tags, which the last one needs. */
void page_put_listings(struct page *page);
void page_put_waits(struct page *page);
void page_put_table(struct page *page);
void page_put_stacks(struct page *page);
