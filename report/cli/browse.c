#include "report/cli/browse.h"

#include "report/tui/terminal.h"
#include "report/tui/tui.h"

static void add_lines(void *context)
{
	struct invocation *invocation = context;
	struct replay *replays[] = { invocation->main.replay, invocation->base.replay };
	for (size_t i = 0; i < ARRAY_SIZE(replays) && replays[i]; i++) {
		replay_add_lines(replays[i]);
		/* This turns what went wrong with debug files into notes, for the Info view. */
		replay_profile(replays[i]);
	}
}

static void put_info(struct buffer *out, struct selection *selection)
{
	AUTO_FREE char *written = NULL;
	size_t size = 0;
	struct output output = { .file = open_memstream(&written, &size), .selection = selection };
	if (!output.file)
		alloc_fail();
	info_text_write(&output);
	output_flush(&output);
	fclose(output.file);
	buffer_put(out, written, size);
	buffer_deinit(&output.text);
}

struct browser_options browse_options(struct invocation *invocation)
{
	const struct request *request = invocation->request;
	return (struct browser_options){
		.profile = invocation->main.selection->profile,
		.catalog = replay_catalog(invocation->main.replay),
		.base = invocation->base.selection,
		.filter = &invocation->main.selection->filter,
		.keys = request->view.keys,
		.order = request->view.order,
		.direction = request->view.graph == GRAPH_CALLER ? CALLS_DOWN : CALLS_UP,
		.show_counts = request->view.show_samples,
		.show_seconds = request->view.show_seconds,
		.starts_at_waits = request->starts_at_waits,
		.show_bytes = request->show_bytes,
		.no_color = !invocation_allows_color(invocation),
		.measures = { .group = request->view.measures.group,
			      .stats_field = request->view.measures.stats_field },
		.annotation = request->view.annotation,
		.add_lines = add_lines,
		.put_info = put_info,
		.context = invocation,
	};
}

struct error *browse_run(struct invocation *invocation)
{
	struct error *error = terminal_check() ?: invocation_load(invocation, LOAD_SILENTLY);
	if (error)
		return error;
	invocation->progress.enabled = false;
	const struct browser_options options = browse_options(invocation);
	return tui_run(&options, invocation->request->symbol);
}
