/*
 * How quickly the TUI answers on a million samples: the time from a key to its finished picture
 * on a 200x60 canvas, in milliseconds.
 *   tui_bench [FILE]      without a file, on a profile of random stacks and on one of waits
 */
#include "libcommon/base/clock.h"
#include "report/replay/replay.h"
#include "report/tui/browser.h"
#include "tests/unit/report/tui/small_waits.h"
#include "tests/unit/synthetic.h"

#include <stdio.h>

enum {
	SAMPLES = 1000000,
	FUNCTIONS = 20000,
	WAITERS = 100,
	MOVES = 100,
	ROUNDS = 3,
};

struct bench {
	struct browser *browser;
	struct canvas canvas;
};

/* The keys arrive together, and one picture follows. */
static uint64_t press(struct bench *bench, const char *keys)
{
	const uint64_t start_ns = clock_now_ns();
	for (; *keys; keys++)
		browser_handle(bench->browser, (struct input){ .key = (uint8_t)*keys });
	canvas_reset(&bench->canvas, 200, 60);
	browser_draw(bench->browser, &bench->canvas);
	return clock_now_ns() - start_ns;
}

static void report(const char *view, const char *what, uint64_t *times_ns, size_t count)
{
	qsort(times_ns, count, sizeof(*times_ns), vec_compare_u64);
	const uint64_t median_ns = times_ns[count / 2];
	printf("%-10s %-16s %8.2f %8.2f\n", view, what, (double)median_ns / NS_PER_MS,
	       (double)times_ns[count - 1] / NS_PER_MS);
}

static void measure_view(struct bench *bench, const char *name, const char *key, const char *moves)
{
	static const struct {
		const char *what;
		const char *keys;
		const char *undo;
	} zooms[] = {
		{ "zoom to kernel", "K", "K" },
		{ "zoom to a thread", "t\n", "u\n" },
		{ "zoom to a time", "T1,\n", "u\n" },
		{ "filter or search", "/1\n", "\033" },
	};
	uint64_t times_ns[MOVES] = { press(bench, key) };
	report(name, "open", times_ns, 1);
	for (size_t i = 0; i < MOVES; i++)
		times_ns[i] = press(bench, (char[]){ moves[i % strlen(moves)], '\0' });
	report(name, "move", times_ns, MOVES);
	for (size_t zoom = 0; zoom < ARRAY_SIZE(zooms); zoom++) {
		/* The timeline has no names to search, and needs no menu for a lane. */
		if (*key == '5' && (zoom == 1 || zoom == 3))
			continue;
		for (size_t i = 0; i < ROUNDS; i++) {
			times_ns[2 * i] = press(bench, zooms[zoom].keys);
			times_ns[2 * i + 1] = press(bench, zooms[zoom].undo);
		}
		report(name, zooms[zoom].what, times_ns, 2 * ROUNDS);
	}
}

static struct bench start(const struct profile *profile)
{
	printf("TUI on %zu samples and %zu stack nodes, ms (target for a zoom: 100)\n%-27s %8s "
	       "%8s\n",
	       profile->samples.len, profile->stacks.len, "", "median", "worst");
	const struct browser_options options = { .profile = profile,
						 .filter = &(struct filter){ 0 },
						 .keys = sort_keys_of(SORT_KEYS_DEFAULT) };
	return (struct bench){ .browser = browser_create(&options) };
}

static void measure(const struct profile *profile)
{
	struct bench bench = start(profile);
	if (profile_find_event(profile, UNIT_OFF_CPU_NS) != NO_ID)
		measure_view(&bench, "waits", "8", "jjk");
	measure_view(&bench, "functions", "1", "jj\006");
	measure_view(&bench, "tree", "2", "jlj");
	measure_view(&bench, "flame", "3", "jlljhk");
	measure_view(&bench, "timeline", "5", "lljlk");
	browser_destroy(bench.browser);
	canvas_deinit(&bench.canvas);
}

static int measure_file(const char *path)
{
	struct replay *replay = replay_create(&(struct replay_options){ 0 });
	struct error *error = replay_add_file(replay, path);
	if (error) {
		fprintf(stderr, "tui_bench: %s\n", error->message);
		return EXIT_FAILURE;
	}
	measure(replay_profile(replay));
	replay_destroy(replay);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		return measure_file(argv[1]);
	struct profile *made_up = synthetic_random(1, FUNCTIONS, SAMPLES);
	measure(made_up);
	profile_destroy(made_up);
	AUTO_FREE char *crowd = small_waits_write_crowd(WAITERS, SAMPLES / WAITERS);
	return measure_file(crowd);
}
