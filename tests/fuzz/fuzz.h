/* What the libFuzzer targets share. docs/testing.md says how to run them. */
#pragma once

#include "libcommon/base/cursor.h"
#include "libcommon/base/error.h"
#include "libcommon/base/hashmap.h"

struct browser_options;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Choices that follow from an input alone, so that a failure repeats. Start with its hash. */
struct dice {
	uint64_t state;
};

/* A number below `sides`. */
static inline uint32_t dice_roll(struct dice *dice, size_t sides)
{
	dice->state = hashmap_hash_bytes(&dice->state, sizeof(dice->state), 1);
	return (uint32_t)((dice->state >> 16) % sides);
}

#define DICE_PICK(dice, array) ((array)[dice_roll(dice, ARRAY_SIZE(array))])

/* Whether fuzz_replay() writes every output, and not just those that the input's hash picks. */
extern bool fuzz_writes_everything;

/* Verifies, audits and replays a recording or a perf.data, then writes some outputs of it. */
void fuzz_replay(const uint8_t *data, size_t size);
/* Visits each view of the terminal browser, and presses keys there. */
void fuzz_browse(const struct browser_options *options, struct dice *dice);

/* The absolute path of a folder under $TMPDIR that is this process's own, until it exits. */
const char *scratch_folder(void);
/* Sets the contents of a file there. Makes the folders that `name` has. */
void scratch_write(const char *name, const void *bytes, size_t size);
