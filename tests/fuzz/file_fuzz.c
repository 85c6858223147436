/* A whole file as it comes: the container's framing and recovery, and perf.data. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_replay(data, size);
	return 0;
}
