/*
 * The syntax of krec's -e, and the files that give names their meaning. The input is the option's
 * text and then the contents of each of `files`, with NULs between. The text also serves as a
 * filter, and as the operands of a USDT probe.
 */
#include "record/events/filter.h"
#include "record/events/operands.h"
#include "record/events/pmu.h"
#include "record/events/tracefs.h"
#include "tests/fuzz/fuzz.h"

#include <errno.h>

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
	"pmus/kprobe/type",
	"pmus/kprobe/format/retprobe",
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

/* All that the parser gives must pass the broker's check, and be read within the sample. */
static void read_operands(enum arch arch, const char *text)
{
	static const uint64_t regs[64], stack[4];
	const struct perf_layout layout = { arch, .regs_intr_mask = UINT64_MAX };
	const struct perf_sample sample = { .intr_regs = (const uint8_t *)regs,
					    .user = { .stack = (const uint8_t *)stack,
						      .stack_size = sizeof(stack) } };
	struct probe_site site;
	operands_parse(arch, text, &site);
	for (uint32_t i = 0; i < site.argument_count; i++) {
		uint64_t value;
		if (!operands_is_valid(arch, &site.arguments[i]) ||
		    operands_stack_size(arch, &site.arguments[i]) > PROBE_MAX_STACK_SIZE)
			abort();
		probe_argument_read(&site.arguments[i], &layout, &sample, &value);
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
	if (specs.len) {
		filter_add(specs.data, text);
		error_destroy(filter_explain(specs.data, EINVAL));
	}
	read_operands(ARCH_X86_64, text);
	read_operands(ARCH_ARM64, text);
	event_specs_deinit(&specs);
	tracefs_find_field(dirs.tracefs_dir, "sched", "switch", "name");
	return 0;
}
