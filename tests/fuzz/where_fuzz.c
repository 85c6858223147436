/* An expression of --where or a range of --time, applied to a profile that has every type of field.
 */
#include "report/model/selection.h"
#include "report/model/time_range.h"
#include "report/model/where_match.h"
#include "report/replay/replay.h"
#include "tests/fuzz/fielded.h"
#include "tests/fuzz/fuzz.h"

static int append(void *file, const void *bytes, size_t size)
{
	buffer_put(file, bytes, size);
	return 0;
}

static const struct profile *get_profile(void)
{
	static const struct replay_options options = { .catalog.no_debuginfod = true };
	static struct buffer file;
	static struct replay *replay;
	if (!replay) {
		struct writer *writer = writer_create_with(append, &file, WRITER_FAST);
		fielded_put_recording(writer);
		replay = replay_create(&options);
		if (writer_finish(writer) ||
		    replay_add_memory(replay, "input", file.data, file.len))
			abort();
		writer_destroy(writer);
	}
	return replay_profile(replay);
}

static uint64_t count_kept(const char *expression)
{
	struct filter filter = { .all_events = true, .wheres = { &expression, 1 } };
	error_discard(filter_check_fields(&filter, get_profile(), NO_ID));
	AUTO_SELECTION struct selection *selection = selection_create(get_profile(), &filter);
	return selection->whole.samples;
}

static bool parses(const char *text)
{
	AUTO_WHERE struct where where = { 0 };
	if (error_discard(where_parse(text, &where)))
		return false;
	vec_for_each(node, &where.nodes)
		free(where_explain_doubt(node, get_profile()));
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = xstrndup(size ? (const char *)data : "", size);
	AUTO_FREE char *opposite = xasprintf("!(%s)", text);
	if (parses(text) && parses(opposite) &&
	    count_kept(text) + count_kept(opposite) != get_profile()->samples.len)
		abort();

	struct filter filter = { 0 };
	if (!error_discard(time_range_check(text)))
		error_discard(time_range_apply(text, get_profile(), &filter));

	/* Any text can be a field's name and its value. */
	AUTO_BUFFER struct buffer match = { 0 };
	AUTO_WHERE struct where where = { 0 };
	where_put_match(&match, text, text);
	if (where_parse(buffer_text(&match), &where) ||
	    strcmp(where.nodes.data[0].name, text) != 0 ||
	    strcmp(where.nodes.data[0].text, text) != 0)
		abort();
	return 0;
}
