/* The syntax of krec's -e. Names are looked up in nothing, so no input reaches a real file. */
#include "record/events/spec.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct event_sources sources = { "/dev/null", "/dev/null", "/dev/null" };
	AUTO_FREE char *text = xstrndup(size ? (const char *)data : "", size);
	event_spec_vec specs = { 0 };
	error_discard(event_spec_parse(&sources, text, &specs));
	event_specs_deinit(&specs);
	return 0;
}
