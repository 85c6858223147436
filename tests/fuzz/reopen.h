/* Reads back what the recorder's fuzz target wrote. */
#pragma once

#include "libcommon/base/compiler.h"

struct reopened {
	uint64_t samples;
	uint32_t highest_pid;
};

/* Aborts unless krep opens the file, and finds it finished and undamaged. */
struct reopened reopen_recording(const char *path);
