/* Runs a fuzz target without libFuzzer: on each file named, and on seeded mutations of it. */
#include "libcommon/base/file.h"
#include "libcommon/base/hashmap.h"
#include "libcommon/base/text.h"
#include "tests/fuzz/fuzz.h"

enum {
	MUTATIONS = 40
};

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		AUTO_BUFFER struct buffer input = { 0 };
		if (error_discard(file_read(argv[i], 64 * MIB, &input)) || !input.len) {
			text_diagnose("cannot read %s", argv[i]);
			return 1;
		}
		for (uint64_t round = 0; round <= MUTATIONS; round++) {
			/* A copy of the exact size, so that ASan sees a read past its end. */
			AUTO_FREE uint8_t *copy = xmemdup(input.data, input.len);
			const uint64_t dice = hashmap_hash_bytes(&round, sizeof(round), input.len);
			if (round)
				copy[(dice >> 8) % input.len] = (uint8_t)dice;
			fuzz_writes_everything = !round;
			LLVMFuzzerTestOneInput(copy, input.len);
		}
	}
	return 0;
}
