/* What the libFuzzer targets share. docs/testing.md says how to run them. */
#pragma once

#include "libcommon/base/cursor.h"
#include "libcommon/base/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Replays a recording or a perf.data, then reports, annotates, audits and packs it. */
void fuzz_replay(const uint8_t *data, size_t size);
