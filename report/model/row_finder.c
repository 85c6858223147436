#include "report/model/row_finder.h"

#include "report/model/table_index.h"

void row_finder_init(struct row_finder *finder, const struct table *table)
{
	*finder = (struct row_finder){
		.frame_class = table->index->frame_class,
		.sample_class = stack_groups_classify(table->selection->profile, &table->keys),
	};
	vec_for_each(row, &table->rows)
		hashmap_put(&finder->id_by_classes,
			    row_finder_key(finder, row->place.sample, row->place.frame), row->id);
}

void row_finder_deinit(struct row_finder *finder)
{
	free(TAKE(finder->sample_class));
	hashmap_deinit(&finder->id_by_classes);
}
