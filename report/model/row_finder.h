/* Finds the row of a table that a sample counts in, for columns that the table does not sum itself.
 */
#pragma once

#include "report/model/table.h"

struct row_finder {
	const uint32_t *frame_class; /* the table's */
	uint32_t *sample_class;	     /* NULL if no key tells samples apart */
	struct hashmap id_by_classes;
};

/* Borrows from the table. */
void row_finder_init(struct row_finder *finder, const struct table *table);
void row_finder_deinit(struct row_finder *finder);

static inline uint64_t row_finder_key(const struct row_finder *finder, uint32_t sample,
				      uint32_t frame)
{
	return hashmap_pair(finder->sample_class ? finder->sample_class[sample] : 0,
			    finder->frame_class[frame]);
}

/* The ID of the row for that frame of any sample of the profile, or NO_ID. */
static inline uint32_t row_finder_find(const struct row_finder *finder, uint32_t sample,
				       uint32_t frame)
{
	return hashmap_get(&finder->id_by_classes, row_finder_key(finder, sample, frame));
}
