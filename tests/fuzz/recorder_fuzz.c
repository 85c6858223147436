/*
 * krec from its rings to its file. The first byte picks the options, and the rest is a script of
 * records (perf_script.h). Every file must open whole, with the samples that krec counted.
 */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/perf_script.h"
#include "tests/fuzz/reopen.h"
#include "tests/unit/record/rig.h"

#include <unistd.h>

static void choose_options(struct rig *rig, uint8_t choice, const char *path)
{
	rig->settings = (struct settings){
		.sampling = { .call_graph = choice % 4, .off_cpu = choice & 4 && choice % 4 },
		.target = { .all_cpus = (choice & 24) == 24, .tree = (choice & 24) == 8 },
		.capture = { .code_budget = MIB, .embed = choice & 128 ? EMBED_NONE : EMBED_CODE },
		.last_ns = choice & 64 ? 2 * NS_PER_S : 0,
		.output = path,
	};
	rig->target =
		(struct target){ .cpu_wide = choice & 8,
				 .filtered = rig->settings.target.tree,
				 .command_pid =
					 rig->settings.target.all_cpus ? 0 : SCRIPT_FIRST_PID };
	if (rig->target.command_pid)
		vec_push(&rig->target.sideband_tids, rig->target.command_pid);
}

/* The reader joins the parts of a long wait, and so may have fewer samples. */
static void check_file(struct recording recording, const struct rig *rig)
{
	const struct reopened found = reopen_recording(recording.path);
	if (found.samples > recording.totals.samples ||
	    (found.samples < recording.totals.samples && !rig->settings.sampling.off_cpu) ||
	    (rig->target.filtered && found.highest_pid >= SCRIPT_FIRST_STRANGER))
		abort();
	unlink(recording.path);
	free(recording.path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *path = xasprintf("%s/run.krec", scratch_folder());
	scratch_write("jit-1.dump", "", 0);
	/* Rings small enough to wrap and to fill. */
	struct rig rig = { .events = "cpu-clock", .ring_size = 8192, .stack_size = 128 };
	struct script script = { cursor_make(data, size), .time_ns = RIG_START_NS };
	choose_options(&rig, cursor_u8(&script.in), path);
	rig_start(&rig);
	script.layout = &stream_table_first(&rig.sampler.table, STREAM_SAMPLES)->layout;
	while (cursor_left(&script.in)) {
		const uint8_t step = script_step(&script);
		ring_vec *rings = script.is_sideband ? &rig.sampler.sideband_rings
						     : &rig.sampler.sample_rings;
		rig_produce(&rings->data[script.in.pos % RIG_CPUS], script.record.data,
			    script.record.len);
		if (step == STEP_PROCESS || step == STEP_DUMP)
			rig_process(&rig, script.time_ns);
		if (step == STEP_DUMP && rig.destination.flight)
			check_file(rig_dump(&rig, script.time_ns), &rig);
	}
	check_file(rig_stop(&rig, script.time_ns), &rig);
	buffer_deinit(&script.record);
	return 0;
}
