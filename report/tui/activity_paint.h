/* The timeline's lanes of samples: by CPU, thread, process or command, under the sum of all. */
#pragma once

#include "report/model/activity.h"
#include "report/tui/time_axis.h"

enum {
	ACTIVITY_SUM_ROWS = 3
};

/* All zeros is an empty one. */
struct activity_paint {
	/* The browser's, borrowed but for sample_bits, which leave out all that is not drawn. */
	struct selection busy;
	bool hides_idle;
	const struct sort_key *key;
	struct activity activity;
};

void activity_paint_init(struct activity_paint *paint, const struct selection *selection,
			 const struct sort_key *key, const struct time_axis *axis);
void activity_paint_deinit(struct activity_paint *paint);

/* On the rows below the canvas's first. The columns [first, end) stand out, in both of these. */
void activity_paint_sum(const struct activity_paint *paint, struct canvas *canvas, size_t first,
			size_t end);
/* A lane's share, then its bars. */
void activity_paint_lane(const struct activity_paint *paint, struct pen *pen, size_t lane,
			 size_t first, size_t end);
/* The function with most samples in a cell, or NO_ID. */
uint32_t activity_paint_hottest(const struct activity_paint *paint, size_t lane, size_t column);
size_t activity_paint_busiest_column(const struct activity_paint *paint, size_t lane);
