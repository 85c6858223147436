/*
 * The syntax of krec's -e, and the files that give names their meaning. The input is the option's
 * text and then the contents of each of `files`, with NULs between.
 */
#include "record/events/pmu.h"
#include "record/events/tracefs.h"
#include "tests/fuzz/fuzz.h"

static const char *const files[] = {
	"pmus/cpu/type",
	"pmus/cpu/cpus",
	"pmus/cpu/format/event",
	"pmus/cpu/format/umask",
	"pmus/cpu/events/alias",
	"pmus/atom/type",
	"pmus/atom/cpus",
	"pmus/atom/cpumask",
	"events/sched/switch/id",
	"events/sched/switch/format",
	"kallsyms",
};

static char *next_part(struct cursor *in)
{
	char *part = xstrndup((const char *)in->data + in->pos, cursor_left(in));
	cursor_bytes(in, MIN(strlen(part) + 1, cursor_left(in)));
	return part;
}

/* A mutation changes few of them, and writing is the slow part. */
static void write_files(struct cursor *in)
{
	static char *written[ARRAY_SIZE(files)];
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		char *text = next_part(in);
		if (!written[i] || strcmp(written[i], text) != 0)
			scratch_write(files[i], text, strlen(text));
		free(written[i]);
		written[i] = text;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* Names become paths, and none may lead out of the folder. */
	if (!size || memmem(data, size, "..", 2))
		return 0;
	struct cursor in = cursor_make(data, size);
	AUTO_FREE char *text = next_part(&in);
	write_files(&in);
	AUTO_FREE char *pmu_dir = xasprintf("%s/pmus", scratch_folder());
	AUTO_FREE char *kallsyms = xasprintf("%s/kallsyms", scratch_folder());
	const struct event_dirs dirs = { pmu_dir, scratch_folder(), kallsyms };
	event_spec_vec specs = { 0 };
	error_discard(event_spec_parse(&dirs, text, &specs));
	vec_for_each(spec, &specs)
		vec_for_each(variant, &spec->variants)
			pmu_serves(variant, (uint32_t)(spec - specs.data));
	event_specs_deinit(&specs);
	tracefs_find_field(dirs.tracefs_dir, "sched", "switch", "name");
	return 0;
}
