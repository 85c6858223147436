/* Recordings whose samples have numbers for fields, for the tests of what reads those. */
#pragma once

#include "report/model/field.h"
#include "tests/unit/report/replay/replays.h"

/* It has the functions "a" at 0x10, "b" at 0x20 and "c" at 0x30, and threads 0 to 2. */
struct made_up fielded_start(void);
/* A period of 1, and signed fields with those names, which have spaces between them. */
struct record_event fielded_event(const char *name, const char *fields);

struct fielded_sample {
	uint64_t time_ns;
	uint32_t event;
	uint32_t thread;
	int64_t values[4]; /* FIELDED_ABSENT leaves one out */
	uint64_t leaf;	   /* called from "c"; 0 for "a" */
	uint64_t period;   /* 0 for 1 */
};

#define FIELDED_ABSENT INT64_MIN

void fielded_put(struct made_up *recording, struct fielded_sample sample);
/* Finishes the recording and loads it. It lasts until the next call. */
struct replay *fielded_load(struct made_up *recording);
/* That field of every sample, as tables show it, with spaces between. Valid until the next call. */
const char *fielded_column(const struct profile *profile, const char *name);
