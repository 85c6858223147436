#include "report/model/lockstep.h"

enum {
	MAX_STRETCHES = 32,
	MIN_STRETCHES = 8,
	MIN_STRETCH_SAMPLES = 32,
};

static uint32_t function_of(const struct profile *profile, size_t sample)
{
	const uint32_t frame = profile->stacks.data[profile->samples.stack[sample]].frame;
	return profile->frames.data[frame].function;
}

/* Whether a thread changes function between samples less than half as often as by chance. */
static bool has_long_runs(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	AUTO_FREE uint32_t *last_by_thread = xcalloc(profile->threads.len + 1, sizeof(uint32_t));
	AUTO_FREE double *counts = xcalloc(profile->functions.len + 1, sizeof(double));
	double changes = 0, squares = 0;
	for (size_t sample = 0; sample < profile->samples.len; sample++) {
		if (!selection_whole_has(selection, sample))
			continue;
		const uint32_t function = function_of(profile, sample);
		uint32_t *last = &last_by_thread[profile->samples.thread[sample]];
		changes += *last != function;
		*last = function;
		squares += 2 * counts[function]++ + 1;
	}
	const double samples = (double)selection->whole.samples;
	return changes < (samples - squares / samples) / 2;
}

/* Pearson's test that two stretches of one length are alike, summed over all neighbours. */
struct chi_square {
	double sum;
	double degrees;
};

static void compare_stretches(struct chi_square *chi, const double *a, const double *b, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		if (a[i] + b[i] > 0) {
			chi->sum += (a[i] - b[i]) * (a[i] - b[i]) / (a[i] + b[i]);
			chi->degrees++;
		}
	}
	chi->degrees--;
}

double lockstep_variance(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	const size_t samples = selection->whole.samples, functions = profile->functions.len;
	if (samples < (size_t)MIN_STRETCHES * MIN_STRETCH_SAMPLES || has_long_runs(selection))
		return 1;
	const size_t length = MAX(samples / MAX_STRETCHES, (size_t)MIN_STRETCH_SAMPLES);
	AUTO_FREE double *previous = xcalloc(functions, sizeof(double));
	AUTO_FREE double *current = xcalloc(functions, sizeof(double));
	struct chi_square chi = { 0 };
	for (size_t sample = 0, seen = 0; sample < profile->samples.len; sample++) {
		if (!selection_whole_has(selection, sample))
			continue;
		current[function_of(profile, sample)]++;
		if (++seen % length)
			continue;
		if (seen > length)
			compare_stretches(&chi, previous, current, functions);
		memcpy(previous, current, functions * sizeof(double));
		memset(current, 0, functions * sizeof(double));
	}
	return chi.degrees > 0 ? chi.sum / chi.degrees : 1;
}
