#include "report/cli/modes.h"

#include "format/records.h"
#include "libcommon/base/version.h"
#include "report/cli/browse.h"
#include "report/cli/packing.h"
#include "report/cli/sharing.h"
#include "report/cli/top.h"
#include "report/output/annotation.h"
#include "report/output/heading.h"

static struct error *load_and_write(struct invocation *invocation, unsigned flags, view_fn *write)
{
	struct error *error =
		invocation_load(invocation, flags) ?: invocation_open_output(invocation);
	if (error)
		return error;
	const struct request *request = invocation->request;
	if (request->shows_header && request->format == FORMAT_TEXT && !request->exporter &&
	    request->mode != MODE_INFO)
		heading_write_facts(&invocation->output);
	write(&invocation->output);
	return NULL;
}

static view_fn *chosen_view(const struct request *request)
{
	return mode_table[request->mode].views[request->format];
}

static struct error *run_table(struct invocation *invocation)
{
	const struct request *request = invocation->request;
	const bool has_graphs = request->mode == MODE_REPORT && request->format == FORMAT_TEXT &&
				request->view.graph != GRAPH_NONE;
	const unsigned flags = sort_keys_need_lines(&request->view.keys) ? LOAD_LINES
			       : has_graphs ? LOAD_INLINES | LOAD_ONLY_FOR_STACKS
					    : 0;
	return load_and_write(invocation, flags | LOAD_ONLY_NAMES, chosen_view(request));
}

static struct error *run_annotate(struct invocation *invocation)
{
	const struct request *request = invocation->request;
	struct error *error = invocation_load(invocation, 0) ?: invocation_open_output(invocation);
	if (error || !error_discard(annotation_text_write(&invocation->output, request->symbol,
							  request->show_bytes)))
		return error;
	/* Only the lines can tell that the name is that of an inlined function. */
	replay_add_lines(invocation->main.replay);
	return annotation_text_write(&invocation->output, request->symbol, request->show_bytes);
}

static struct error *run_script(struct invocation *invocation)
{
	const struct request *request = invocation->request;
	const unsigned lines = request->view.script_columns & SCRIPT_SRCLINE ? LOAD_LINES
			       : request->view.graph == GRAPH_NONE	     ? 0
			       : request->format == FORMAT_JSON
				       ? LOAD_LINES
				       : LOAD_INLINES | LOAD_ONLY_FOR_STACKS;
	return load_and_write(invocation, LOAD_ALL_EVENTS | LOAD_NO_CODE | lines,
			      chosen_view(request));
}

static struct error *run_waits(struct invocation *invocation)
{
	return load_and_write(invocation, LOAD_INLINES | LOAD_ONLY_NAMES,
			      chosen_view(invocation->request));
}

static struct error *run_processes(struct invocation *invocation)
{
	return load_and_write(invocation, LOAD_ONLY_NAMES, chosen_view(invocation->request));
}

static struct error *run_info(struct invocation *invocation)
{
	return load_and_write(invocation, LOAD_ALL_EVENTS | LOAD_SILENTLY,
			      chosen_view(invocation->request));
}

static struct error *run_summary(struct invocation *invocation)
{
	return load_and_write(invocation, LOAD_SILENTLY, chosen_view(invocation->request));
}

static struct error *run_export(struct invocation *invocation)
{
	const struct exporter *exporter = invocation->request->exporter;
	return load_and_write(invocation,
			      (exporter->needs_lines ? LOAD_LINES : LOAD_INLINES) |
				      (exporter->shows_threads ? LOAD_ALL_EVENTS : 0) |
				      (exporter->shows_only_names ? LOAD_ONLY_NAMES : 0),
			      exporter->write);
}

static struct error *run_help(struct invocation *invocation)
{
	struct error *error = invocation_open_output(invocation);
	if (!error)
		request_print_help(invocation->output.file);
	return error;
}

static struct error *run_version(struct invocation *invocation)
{
	struct error *error = invocation_open_output(invocation);
	if (!error)
		fprintf(invocation->output.file, "krep %s (format %d)\n", PROGRAM_VERSION,
			FORMAT_VERSION);
	return error;
}

const struct mode_spec mode_table[MODE_COUNT] = {
	[MODE_REPORT] = { run_table,
			  { table_text_write, table_json_write, table_csv_write },
			  .can_browse = true },
	[MODE_TUI] = { .run = browse_run },
	[MODE_TOP] = { .run = top_run },
	[MODE_ANNOTATE] = { .run = run_annotate, .can_browse = true },
	[MODE_DIFF] = { run_table,
			{ diff_text_write, diff_json_write, diff_csv_write },
			.can_browse = true },
	[MODE_SCRIPT] = { run_script, .views = { script_text_write, script_json_write } },
	[MODE_WAITS] = { run_waits, { waits_text_write, waits_json_write }, .can_browse = true },
	[MODE_WAITS_DIFF] = { run_waits,
			      .views = { waits_diff_text_write, waits_diff_json_write } },
	[MODE_PROCESSES] = { run_processes,
			     .views = { processes_text_write, processes_json_write } },
	[MODE_INFO] = { run_info, .views = { info_text_write, info_json_write } },
	[MODE_SUMMARY] = { run_summary, .views = { summary_text_write } },
	[MODE_EXPORT] = { .run = run_export },
	[MODE_VERIFY] = { .run = sharing_verify },
	[MODE_AUDIT] = { .run = sharing_audit, .has_json = true },
	[MODE_PACK] = { .run = packing_run },
	[MODE_HELP] = { .run = run_help },
	[MODE_VERSION] = { .run = run_version },
};
