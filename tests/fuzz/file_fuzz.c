/* A whole file as it comes: the container's framing and recovery, following it, and perf.data. */
#include "format/follower.h"
#include "tests/fuzz/fuzz.h"

/* In pieces, as from a pipe. */
static void follow(const uint8_t *data, size_t size)
{
	struct follower follower = { .flushes = 2 };
	struct error *error = NULL;
	for (size_t at = 0, step = 1 + size % 97; at < size && !error; at += step)
		error = follower_feed(&follower, data + at, MIN(step, size - at));
	error_destroy(error);
	AUTO_BUFFER struct buffer excerpt = { 0 };
	follower_excerpt(&follower, &excerpt);
	const struct byte_store store = byte_store_from_memory(excerpt.data, excerpt.len);
	AUTO_READER struct reader *reader = NULL;
	error = reader_open(&store, &reader);
	if (!error) {
		reader_take_as_excerpt(reader);
		error = reader_read(reader, &(struct reader_visitor){ 0 }, NULL, NULL);
	}
	error_destroy(error);
	follower_deinit(&follower);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	follow(data, size);
	fuzz_replay(data, size);
	return 0;
}
