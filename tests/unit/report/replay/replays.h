/* What the tests of replaying share. */
#pragma once

#include "report/replay/replay.h"
#include "tests/unit/format/made_up.h"

/* NULL if the file is refused. No local file adds to it. */
struct replay *replay_of(const void *bytes, size_t size);
/* Of the stack's innermost function. */
const char *name_at(const struct profile *profile, uint32_t stack);
/* It has an event, one object of that kind, and a thread. */
struct made_up with_one_thread(enum object_kind kind);
void put_sample(struct writer *writer, uint64_t time_ns, enum stack_end end, uint64_t leaf,
		uint64_t caller);
