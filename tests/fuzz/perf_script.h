/*
 * Turns a fuzzer's bytes into the records of a kernel: well formed, but in any order, about any
 * task, and with any name. No PID is a real one, and no path leads to a file but our own.
 */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/cursor.h"
#include "libcommon/linux/perf_record.h"

enum {
	/* No machine has a PID this high. The first is COMMAND's. */
	SCRIPT_FIRST_PID = 1 << 22,
	/* From here on, processes are forked only by each other. */
	SCRIPT_FIRST_STRANGER = SCRIPT_FIRST_PID + 6,
};

/* Each step is one of these letters and its operands, so that seeds can be written by hand. */
enum script_step {
	STEP_FORK = 'f',
	STEP_NAME = 'n',
	STEP_MAP = 'm',
	STEP_EXIT = 'x',
	STEP_SAMPLE = 's',
	STEP_SWITCH = 'w',
	STEP_LOSS = 'l',
	STEP_CGROUP = 'c',
	STEP_JIT_FILE = 'j',
	/* These two make no record, and are the caller's. */
	STEP_PROCESS = 'p',
	STEP_DUMP = 'd',
};

struct script {
	struct cursor in;
	const struct perf_layout *layout;
	uint64_t time_ns;
	struct buffer record; /* of the last step, or empty */
	bool is_sideband;
};

/* Takes the next step, and returns its letter. */
uint8_t script_step(struct script *script);
