#include "libcommon/base/nearest.h"

#include "libcommon/base/text.h"

enum {
	NEAREST_MAX_LEN = 128
};

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
	size_t rows[3][NEAREST_MAX_LEN + 1] = { 0 };
	for (size_t i = 0; i <= a_len; i++) {
		size_t *row = rows[i % 3];
		const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
		for (size_t j = 0; j <= b_len; j++) {
			if (!i || !j) {
				row[j] = i + j;
				continue;
			}
			row[j] = MIN(above[j], row[j - 1]) + 1;
			row[j] = MIN(row[j], above[j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_len % 3][b_len];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
	const size_t wanted_len = strlen(nearest->wanted), len = strlen(candidate);
	const size_t limit = nearest->best ? nearest->distance : wanted_len / 3 + 2;
	/* A word that was not typed to its end is as near as one with two slips. */
	if (limit > 2 && wanted_len >= 4 && len > wanted_len + 2 &&
	    text_starts_with(candidate, nearest->wanted)) {
		nearest->best = candidate;
		nearest->distance = 2;
		return;
	}
	if (wanted_len > NEAREST_MAX_LEN || len > NEAREST_MAX_LEN ||
	    MAX(len, wanted_len) - MIN(len, wanted_len) >= limit)
		return;
	const size_t distance = edit_distance(nearest->wanted, wanted_len, candidate, len);
	if (distance < limit && distance < MAX(len, wanted_len)) {
		nearest->best = candidate;
		nearest->distance = distance;
	}
}
