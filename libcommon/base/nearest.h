/* "Did you mean" for mistyped words. */
#pragma once

#include <stddef.h>

/* Finds the candidate nearest to a mistyped word. Start with { .wanted = word }. */
struct nearest {
	const char *wanted;
	const char *best; /* borrowed from the offer; NULL while nothing is near enough */
	size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *candidate);
