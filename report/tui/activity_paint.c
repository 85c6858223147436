#include "report/tui/activity_paint.h"

/* A clock samples an idle CPU as often as a busy one, which would make every lane full. */
static void choose_samples(struct activity_paint *paint, const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	const size_t words = profile->samples.len / 64 + 1;
	uint64_t *bits[2] = { xcalloc(words, sizeof(uint64_t)), xcalloc(words, sizeof(uint64_t)) };
	bool seen[2] = { false, false };
	/* A name asks when that function ran, and many do their work in callees. */
	AUTO_FREE bool *through =
		selection->filter.symbols.len ? selection_stacks_through_code(selection) : NULL;
	for (size_t sample = 0; sample < profile->samples.len; sample++) {
		if (through ? !selection_whole_has(selection, sample) ||
				      !through[profile->samples.stack[sample]]
			    : !selection_has(selection, sample))
			continue;
		const bool idle =
			profile->threads.data[profile->samples.thread[sample]].kind == THREAD_IDLE;
		bits[idle][sample / 64] |= UINT64_C(1) << sample % 64;
		seen[idle] = true;
	}
	const bool only_idle = !seen[false];
	paint->hides_idle = seen[true] && !only_idle;
	paint->busy = *selection;
	paint->busy.function_kept = NULL;
	paint->busy.sample_bits = bits[only_idle];
	free(bits[!only_idle]);
}

void activity_paint_init(struct activity_paint *paint, const struct selection *selection,
			 const struct sort_key *key, const struct time_axis *axis)
{
	paint->key = key;
	choose_samples(paint, selection);
	activity_init(&paint->activity, &paint->busy, key, axis->from_ns,
		      time_axis_time(axis, axis->columns), axis->columns);
}

void activity_paint_deinit(struct activity_paint *paint)
{
	if (paint->key)
		activity_deinit(&paint->activity);
	free(paint->busy.sample_bits);
	*paint = (struct activity_paint){ 0 };
}

/* Bars that are `rows` rows high at `peak`. */
struct bars {
	const uint64_t *buckets;
	size_t count;
	uint64_t peak;
	int rows;
	size_t first_chosen;
	size_t end_chosen;
};

/* One of the rows, counted from the bottom. */
static void draw_bars(struct pen *pen, const struct bars *bars, int row)
{
	static const char *const glyphs[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const plain[] = { " ", ".", ".", ":", ":", "+", "+", "#", "#" };
	pen->x = AXIS_FIRST_X;
	for (size_t i = 0; i < bars->count; i++) {
		const uint64_t weight = bars->buckets[i];
		const int height =
			(int)(cost_percent(weight, bars->peak) / 100 * 8 * bars->rows + 0.5);
		const int level = MIN(MAX((weight ? MAX(height, 1) : 0) - 8 * row, 0), 8);
		const bool chosen = i >= bars->first_chosen && i < bars->end_chosen;
		pen_text(pen,
			 chosen		  ? STYLE_HOT
			 : bars->rows > 1 ? STYLE_SOURCE
					  : STYLE_USER,
			 canvas_glyph(pen->canvas, glyphs[level], plain[level]));
	}
}

void activity_paint_sum(const struct activity_paint *paint, struct canvas *canvas, size_t first,
			size_t end)
{
	const struct activity *activity = &paint->activity;
	struct bars bars = {
		activity->sum, activity->bucket_count, 0, ACTIVITY_SUM_ROWS, first, end
	};
	for (size_t i = 0; i < bars.count; i++)
		bars.peak = MAX(bars.peak, bars.buckets[i]);
	for (int row = 0; row < ACTIVITY_SUM_ROWS; row++) {
		struct pen pen = pen_at(canvas, 1, ACTIVITY_SUM_ROWS - row);
		if (!row)
			pen_text(&pen, STYLE_PLAIN, paint->hides_idle ? "all but idle" : "all");
		if (!row && activity->lanes_left_out)
			pen_printf(&pen, STYLE_DIM, " (+%zu)", activity->lanes_left_out);
		draw_bars(&pen, &bars, row);
	}
}

void activity_paint_lane(const struct activity_paint *paint, struct pen *pen, size_t lane,
			 size_t first, size_t end)
{
	const struct activity *activity = &paint->activity;
	const struct activity_lane *it = &activity->lanes.data[lane];
	paint_percent(pen, it->cost, paint->busy.whole.weight);
	draw_bars(pen,
		  &(struct bars){ it->buckets, activity->bucket_count, activity->peak, 1, first,
				  end },
		  0);
}

uint32_t activity_paint_hottest(const struct activity_paint *paint, size_t lane, size_t column)
{
	const struct profile *profile = paint->busy.profile;
	const struct profile_samples *samples = &profile->samples;
	const struct sort_key *key = paint->key;
	const uint64_t value = key->value(profile, paint->activity.lanes.data[lane].place);
	AUTO_FREE uint64_t *weights = xcalloc(profile->functions.len, sizeof(*weights));
	uint32_t best = NO_ID;
	vec_for_each(input, &profile->inputs) {
		const uint64_t from_ns = input->start_ns + paint->activity.from_ns +
					 column * paint->activity.bucket_ns;
		size_t i = input->first_sample, end = i + input->sample_count;
		for (size_t high = end; i < high;) {
			const size_t middle = i + (high - i) / 2;
			if (samples->time_ns[middle] < from_ns)
				i = middle + 1;
			else
				high = middle;
		}
		for (; i < end && samples->time_ns[i] - from_ns < paint->activity.bucket_ns; i++) {
			const struct place place = { samples->thread[i],
						     profile->stacks.data[samples->stack[i]].frame,
						     samples->cpu[i], (uint32_t)i };
			if (!selection_has(&paint->busy, i) || key->value(profile, place) != value)
				continue;
			const uint32_t row = profile_frame_function(profile, place.frame)->row;
			weights[row] += selection_cost(&paint->busy, i).weight;
			if (best == NO_ID || weights[row] > weights[best])
				best = row;
		}
	}
	return best;
}

size_t activity_paint_busiest_column(const struct activity_paint *paint, size_t lane)
{
	const uint64_t *buckets = paint->activity.lanes.data[lane].buckets;
	size_t best = 0;
	for (size_t i = 0; i < paint->activity.bucket_count; i++)
		if (buckets[i] > buckets[best])
			best = i;
	return best;
}
