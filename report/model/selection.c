#include "report/model/selection.h"

#include "libcommon/base/parallel.h"
#include "report/model/field.h"
#include "report/model/wall_clock.h"
#include "report/model/where_match.h"

enum {
	MARKING_PIECE = 1 << 16, /* samples; whole words of their bits */
	PREFETCH_DISTANCE = 16,
};

/* How much of the wait that a sample ends lies in the range. */
static uint64_t overlap_ns(const struct profile_samples *samples, size_t sample, uint64_t from_ns,
			   uint64_t to_ns)
{
	const uint64_t end_ns = samples->time_ns[sample];
	const uint64_t before_ns = from_ns ? end_ns - MIN(from_ns, end_ns) : UINT64_MAX;
	const uint64_t len_ns = MIN(samples->period[sample], before_ns),
		       after_ns = end_ns - MIN(to_ns, end_ns);
	return len_ns - MIN(after_ns, len_ns);
}

static bool is_of_waits(const struct profile *profile, uint32_t event)
{
	return profile->events.data[event].unit == UNIT_OFF_CPU_NS;
}

static void choose_weights(struct selection *selection)
{
	const struct profile *profile = selection->profile;
	const struct filter *filter = &selection->filter;
	free(TAKE(selection->clipped_waits));
	const bool has_waits = filter->all_events ? filter->clips_all_waits
						  : filter->weight == WEIGHT_WALL ||
							    (filter->event < profile->events.len &&
							     is_of_waits(profile, filter->event));
	if ((filter->from_ns || filter->to_ns) && has_waits)
		selection->clipped_waits = xcalloc(profile->samples.len, sizeof(uint64_t));
	free(TAKE(selection->own_weights));
	if (filter->weight >= WEIGHT_FIELD)
		selection->own_weights = xcalloc(profile->samples.len + 1, sizeof(uint64_t));
	selection->weights = filter->weight == WEIGHT_PERIOD
				     ? selection->clipped_waits ?: profile->samples.period
				     : selection->own_weights;
}

/* What the filter says of each thread, CPU, event and stack. */
struct marking {
	struct selection *selection;
	const bool *thread_kept;
	const bool *cpu_kept;
	const bool *event_kept;
	const bool *stack_kept; /* or NULL for all */
};

/* Marks those of one input's samples that lie from `first` up to `end`. */
static void mark_range(struct marking marking, const struct profile_input *input, size_t first,
		       size_t end)
{
	const struct profile *profile = marking.selection->profile;
	const struct profile_samples samples = profile->samples;
	const uint32_t *whole_stacks = profile->uncut_stacks ?: samples.stack;
	uint64_t *const bits = marking.selection->sample_bits;
	uint64_t *const clipped = marking.selection->clipped_waits;
	uint64_t from_ns, to_ns;
	filter_time_range(&marking.selection->filter, input, &from_ns, &to_ns);
	for (size_t i = first; i < end;) {
		const size_t word = i / 64;
		uint64_t marks = 0;
		for (const size_t stop = MIN(end, 64 * word + 64); i < stop; i++) {
			bool in_range = samples.time_ns[i] >= from_ns &&
					(samples.time_ns[i] < to_ns || to_ns == UINT64_MAX);
			if (clipped && is_of_waits(profile, samples.event[i])) {
				clipped[i] = overlap_ns(&samples, i, from_ns, to_ns);
				in_range = clipped[i] > 0;
			} else if (clipped) {
				clipped[i] = samples.period[i];
			}
			const bool kept =
				in_range & marking.event_kept[samples.event[i]] &
				marking.thread_kept[samples.thread[i]] &
				marking.cpu_kept[samples.cpu[i]] &
				(!marking.stack_kept || marking.stack_kept[whole_stacks[i]]);
			marks |= (uint64_t)kept << i % 64;
		}
		bits[word] |= marks;
	}
}

static void mark_piece(void *context, size_t piece)
{
	const struct marking *marking = context;
	const size_t piece_first = piece * MARKING_PIECE;
	vec_for_each(input, &marking->selection->profile->inputs) {
		const size_t first = MAX(input->first_sample, piece_first);
		const size_t end =
			MIN(input->first_sample + input->sample_count, piece_first + MARKING_PIECE);
		if (first < end)
			mark_range(*marking, input, first, end);
	}
}

static void mark_samples(struct selection *selection)
{
	const struct profile *profile = selection->profile;
	const struct filter *filter = &selection->filter;
	AUTO_FREE bool *thread_kept = xcalloc(profile->threads.len + 1, sizeof(bool));
	for (uint32_t thread = 0; thread < profile->threads.len; thread++)
		thread_kept[thread] = filter_keeps_thread(filter, profile, thread) &&
				      (filter->weight <= WEIGHT_FIELD ||
				       profile->threads.data[thread].kind != THREAD_IDLE);
	AUTO_FREE bool *cpu_kept = xmalloc(UINT16_MAX + 1);
	memset(cpu_kept, !filter->cpus.len, UINT16_MAX + 1);
	vec_for_each(cpu, &filter->cpus)
		if (*cpu < PROFILE_NO_CPU)
			cpu_kept[*cpu] = true;
	AUTO_FREE bool *event_kept = xcalloc(profile->events.len + 1, sizeof(bool));
	for (uint32_t event = 0; event < profile->events.len; event++)
		event_kept[event] = selection_takes_event(selection, event);
	AUTO_FREE bool *stack_kept = filter_judge_stacks(filter, profile);

	memset(selection->sample_bits, 0, (profile->samples.len / 64 + 1) * sizeof(uint64_t));
	parallel_for(profile->samples.len / MARKING_PIECE + 1, mark_piece,
		     &(struct marking){ selection, thread_kept, cpu_kept, event_kept, stack_kept });
}

static void apply_fields(struct selection *selection)
{
	const struct profile *profile = selection->profile;
	vec_for_each(text, &selection->filter.wheres) {
		AUTO_WHERE struct where where = { 0 };
		if (!error_discard(where_parse(*text, &where)))
			where_narrow(&where, profile, selection->sample_bits);
	}
	selection->without_weight = selection->negative_weights = 0;
	if (selection->filter.weight != WEIGHT_FIELD)
		return;
	CLEANUP(field_ref_deinit) struct field_ref ref;
	field_ref_init(&ref, profile, selection->filter.weight_field);
	for (size_t sample = 0; sample < profile->samples.len; sample++) {
		struct field_cell cell;
		if (!field_ref_find(&ref, sample, &cell) ||
		    !field_traits[field_cell_field(cell)->type].is_quantity) {
			selection->without_weight += selection_whole_has(selection, sample);
			selection->sample_bits[sample / 64] &= ~(UINT64_C(1) << sample % 64);
		} else if (field_cell_is_negative(cell)) {
			selection->negative_weights += selection_whole_has(selection, sample);
		} else {
			selection->own_weights[sample] = field_cell_number(cell);
		}
	}
}

static void weigh_by_wall_clock(struct selection *selection)
{
	const struct profile *profile = selection->profile;
	const struct profile_samples *samples = &profile->samples;
	if (selection->filter.weight == WEIGHT_LATENCY)
		wall_clock_share(profile, selection->filter.event, selection->own_weights);
	if (selection->filter.weight != WEIGHT_WALL)
		return;
	const bool has_time = wall_clock_is_cpu_time(profile, selection->filter.event);
	for (size_t i = 0; i < samples->len; i++) {
		if (is_of_waits(profile, samples->event[i]))
			selection->own_weights[i] =
				(selection->clipped_waits ?: samples->period)[i];
		else if (has_time && samples->event[i] == selection->filter.event)
			selection->own_weights[i] = wall_clock_sample_ns(profile, i);
	}
}

static void mark_functions(struct selection *selection)
{
	const struct profile *profile = selection->profile;
	free(TAKE(selection->function_kept));
	if (!filter_picks_code(&selection->filter))
		return;
	selection->function_kept = xcalloc(profile->functions.len + 1, sizeof(bool));
	for (uint32_t function = 0; function < profile->functions.len; function++)
		selection->function_kept[function] =
			filter_keeps_function(&selection->filter, profile, function);
}

static void sum_stacks(struct selection *selection)
{
	const struct profile_samples *samples = &selection->profile->samples;
	CLEANUP(stack_tally_deinit) struct stack_tally tally;
	stack_tally_init(&tally, &selection->order);
	for (uint32_t sample = 0; sample < samples->len;) {
		uint32_t batch[TALLY_BATCH];
		size_t count = 0;
		for (; sample < samples->len && count < TALLY_BATCH; sample++) {
			batch[count] = sample;
			count += selection_whole_has(selection, sample);
		}
		stack_tally_add(&tally, samples->stack, selection->weights, batch, count);
	}
	stack_costs *stacks = &selection->stacks;
	stacks->len = 0;
	vec_reserve(stacks, selection->order.stacks.len);
	stack_tally_drain(&tally, stacks);

	selection->whole =
		stacks->len ? stack_costs_sum(stacks, 0, stacks->len) : (struct cost){ 0 };
}

static void sum_selected(struct selection *selection)
{
	const stack_costs *stacks = &selection->stacks;
	selection->selected = selection->function_kept ? (struct cost){ 0 } : selection->whole;
	const struct profile_stack *nodes = selection->profile->stacks.data;
	for (size_t i = 0; selection->function_kept && i < stacks->len; i++) {
		cache_prefetch(
			&nodes[stacks->data[MIN(i + PREFETCH_DISTANCE, stacks->len - 1)].stack]);
		if (selection_keeps_stack(selection, stacks->data[i].stack))
			cost_add(&selection->selected, stack_costs_sum(stacks, i, i + 1));
	}
}

struct selection *selection_create(const struct profile *profile, const struct filter *filter)
{
	struct selection *selection = xcalloc(1, sizeof(*selection));
	selection->profile = profile;
	selection->sample_bits = xcalloc(profile->samples.len / 64 + 1, sizeof(uint64_t));
	stack_order_init(&selection->order, profile);
	selection_refilter(selection, filter);
	return selection;
}

void selection_refilter(struct selection *selection, const struct filter *filter)
{
	const struct filter copy = filter_copy(filter);
	const size_t bits_size = (selection->profile->samples.len / 64 + 1) * sizeof(uint64_t);
	AUTO_FREE uint64_t *earlier_bits = xmemdup(selection->sample_bits, bits_size);
	const bool weighs_alike = selection->stacks.len &&
				  selection->filter.weight == copy.weight &&
				  copy.weight < WEIGHT_FIELD && !selection->clipped_waits;
	filter_deinit(&selection->filter);
	selection->filter = copy;
	choose_weights(selection);
	mark_samples(selection);
	apply_fields(selection);
	weigh_by_wall_clock(selection);
	mark_functions(selection);
	/* A change of the code filters alone leaves the sums as they are. */
	if (!weighs_alike || selection->clipped_waits ||
	    memcmp(earlier_bits, selection->sample_bits, bits_size) != 0)
		sum_stacks(selection);
	sum_selected(selection);
}

bool *selection_stacks_through_code(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	bool *through = xcalloc(profile->stacks.len, sizeof(bool));
	for (uint32_t stack = STACK_END_COUNT; stack < profile->stacks.len; stack++)
		through[stack] = through[profile->stacks.data[stack].parent] ||
				 selection_keeps_stack(selection, stack);
	return through;
}

uint64_t selection_count_through_code(const struct selection *selection)
{
	if (!selection->function_kept)
		return selection->whole.samples;
	AUTO_FREE bool *through = selection_stacks_through_code(selection);
	uint64_t count = 0;
	for (size_t i = 0; i < selection->stacks.len; i++)
		if (through[selection->stacks.data[i].stack])
			count += stack_costs_sum(&selection->stacks, i, i + 1).samples;
	return count;
}

bool selection_has_only_callers(const struct selection *selection)
{
	return !selection->selected.samples && selection_count_through_code(selection);
}

void selection_destroy(struct selection *selection)
{
	if (!selection)
		return;
	filter_deinit(&selection->filter);
	vec_deinit(&selection->stacks);
	stack_order_deinit(&selection->order);
	free(selection->sample_bits);
	free(selection->clipped_waits);
	free(selection->own_weights);
	free(selection->function_kept);
	free(selection);
}

bool selection_weighs_time(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	const struct filter *filter = &selection->filter;
	if (filter->weight == WEIGHT_PERIOD)
		return filter->event < profile->events.len &&
		       profile->events.data[filter->event].unit != UNIT_COUNT;
	if (filter->weight != WEIGHT_FIELD)
		return filter->weight != WEIGHT_SAMPLES;
	const struct field *field = field_of_event(profile, filter->event, filter->weight_field);
	return field && field->type == FIELD_DURATION;
}
