/* Recordings made up for tests, in memory. */
#pragma once

#include "format/writer.h"
#include "libcommon/base/buffer.h"

struct made_up {
	int fd;
	struct writer *writer;
	struct buffer bytes; /* after made_up_finish(); the caller frees it */
};

struct made_up made_up_start(void);
/* Ends the recording, destroys the writer, and fills `bytes`. */
void made_up_finish(struct made_up *recording);

/*
 * A seeded recording of several flushes, with every type of chunk. Two binaries and a kernel have
 * functions of 64 bytes called "o<object>f<index>". Each sample has a time of its own.
 */
struct buffer made_up_profile(uint64_t seed, unsigned flushes, unsigned samples_per_flush);
