#include "report/cli/packing.h"

#include "libcommon/base/text.h"
#include "report/pack/audit_view.h"
#include "report/pack/pack.h"

#include <inttypes.h>
#include <unistd.h>

struct packing {
	struct invocation *invocation;
	struct input_file piped; /* which can be opened only once */
	size_t tries;
	bool is_loaded; /* there is only one recording, and the invocation has it */
};

/* One try at the file. */
struct draft {
	struct byte_store store;
	struct thrift thrift;
	struct redactor redactor;
	struct pack_result sum;
	uint64_t all_samples;
	size_t recordings;
};

static void draft_deinit(struct draft *draft)
{
	byte_store_close(&draft->store);
}

/* It leaves out a recording that the filters have emptied. */
static struct error *add_loaded(const struct packing *packing, struct draft *draft)
{
	struct invocation *invocation = packing->invocation;
	const struct selection *selection = invocation->main.selection;
	draft->all_samples += selection->profile->samples.len;
	if (!selection->selected.samples && selection->profile->samples.len)
		return NULL;
	const struct pack_options options = { invocation->request->redactions,
					      invocation->request->with_source,
					      &invocation->progress, draft->thrift,
					      &draft->redactor };
	struct pack_result result = { 0 }, *sum = &draft->sum;
	struct error *error = pack_write(selection, replay_catalog(invocation->main.replay),
					 &options, draft->store.fd, &result);
	sum->samples += result.samples;
	sum->functions_with_lines += result.functions_with_lines;
	sum->source_lines += result.source_lines;
	sum->unclean_functions += result.unclean_functions;
	sum->losses.functions_with_code += result.losses.functions_with_code;
	sum->losses.functions_without_code += result.losses.functions_without_code;
	sum->losses.rounded_samples += result.losses.rounded_samples;
	sum->losses.cut_samples += result.losses.cut_samples;
	draft->recordings++;
	return error;
}

static struct error *add_file(struct packing *packing, size_t index, struct draft *draft)
{
	struct invocation *invocation = packing->invocation;
	const struct request *request = invocation->request;
	AUTO_INPUT_FILE struct input_file opened = INPUT_FILE_NONE;
	struct input_file *file =
		request->files.len == 1 || strcmp(request->files.data[index], "-") == 0
			? &packing->piped
			: &opened;
	struct error *error =
		file->parts.len ? NULL : invocation_open_input(invocation, index, file);
	for (size_t i = 0; i < file->parts.len && !error; i++)
		error = invocation_load_part(invocation, file, i,
					     LOAD_ALL_EVENTS | (packing->tries ? LOAD_SILENTLY : 0))
				?: add_loaded(packing, draft);
	packing->is_loaded = request->files.len == 1 && file->parts.len == 1;
	return error;
}

static struct error *make_draft(struct packing *packing, uint32_t step, struct draft *draft)
{
	const struct request *request = packing->invocation->request;
	*draft = (struct draft){ .thrift = thrift_at(step) };
	struct error *error = byte_store_create(&draft->store);
	if (!error && packing->is_loaded)
		error = add_loaded(packing, draft);
	for (size_t i = 0; i < request->files.len && !error && !packing->is_loaded; i++)
		error = add_file(packing, i, draft);
	packing->tries++;
	redactor_deinit(&draft->redactor);
	if (error)
		return error;
	if (!draft->recordings)
		return error_format("nothing to pack: no sample passes the filters");
	byte_store_measure(&draft->store);
	return wrapper_wrap(&draft->store, request->output_path);
}

/* Replaces a draft that is too large by the one that gives up least and fits. */
static struct error *make_fit(struct packing *packing, struct draft *best)
{
	const uint64_t max_size = packing->invocation->request->max_size;
	uint64_t least = best->store.size;
	for (uint32_t too_large = 0, fits = thrift_step_count(); fits - too_large > 1;) {
		const uint32_t step = too_large + (fits - too_large + 1) / 2;
		CLEANUP(draft_deinit) struct draft draft;
		struct error *error = make_draft(packing, step, &draft);
		if (error)
			return error;
		least = MIN(least, draft.store.size);
		*(draft.store.size <= max_size ? &fits : &too_large) = step;
		if (fits != step)
			continue;
		draft_deinit(best);
		*best = draft;
		draft.store.fd = -1;
	}
	if (least <= max_size)
		return NULL;
	return error_format("it cannot fit in %s, and nothing was written: with all its samples it "
			    "takes at least %" PRIu64 " kB; give --max-size %" PRIu64
			    "kB, or keep fewer with --time, --comms or --event",
			    text_size(max_size).text, least / 1000 + 1, least / 1000 + 1);
}

static void put_result(struct buffer *out, const struct request *request, const struct draft *draft)
{
	const struct pack_result *result = &draft->sum;
	buffer_printf(out, "Packed %s", text_count(result->samples).text);
	if (result->samples != draft->all_samples)
		buffer_printf(out, " of %s", text_count(draft->all_samples).text);
	buffer_put_text(out, " samples");
	if (draft->recordings > 1)
		buffer_printf(out, " of %s recordings", text_count(draft->recordings).text);
	buffer_printf(out, ", with line numbers for %s functions.\n",
		      text_count(result->functions_with_lines).text);
	if (request->with_source && !result->source_lines)
		buffer_printf(out, "No source text was found; %s.\n",
			      result->functions_with_lines
				      ? "--source-dir must lead to the source files"
				      : "--debug-dir must lead to debug files of the same builds");
	if (result->unclean_functions)
		buffer_printf(
			out, "Dropped the code of %s kernel functions, which may show addresses.\n",
			text_count(result->unclean_functions).text);
	AUTO_BUFFER struct buffer losses = { 0 };
	thrift_put_losses(&losses, &draft->thrift, &result->losses);
	if (losses.len)
		buffer_printf(out, "It was %s.\n", buffer_text(&losses));
}

static struct error *pack_files(struct invocation *invocation, struct buffer *report)
{
	const struct request *request = invocation->request;
	struct packing packing = { .invocation = invocation, .piped = INPUT_FILE_NONE };
	CLEANUP(draft_deinit) struct draft draft;
	struct error *error = make_draft(&packing, 0, &draft);
	if (!error && request->max_size && draft.store.size > request->max_size)
		error = make_fit(&packing, &draft);
	input_file_close(&packing.piped);
	if (error)
		return error;
	const char *name = request->output_path ?: "standard output";
	AUTO_INPUT_FILE struct input_file packed;
	AUTO_AUDIT struct audit audit = { 0 };
	error = input_file_borrow(&packed, name, &draft.store)
			?: audit_file(&packed, &invocation->progress, &audit);
	if (error)
		return error;
	const int errnum = byte_store_save(&draft.store, request->output_path);
	if (errnum)
		return error_errno(errnum, "cannot write %s", name);
	put_result(report, request, &draft);
	audit_put_text(report, name, &audit);
	return NULL;
}

struct error *packing_run(struct invocation *invocation)
{
	const struct request *request = invocation->request;
	const char *path = request->output_path;
	if (!path && isatty(STDOUT_FILENO))
		return error_format("a recording is binary; name a file with -o");
	if (invocation_is_input(invocation, path ?: "/dev/stdout"))
		return error_format("%s is the input; name another file for -o",
				    path ?: "standard output");
	AUTO_BUFFER struct buffer report = { 0 };
	struct error *error = pack_files(invocation, &report);
	if (!error && !request->quiet)
		fputs(buffer_text(&report), path ? stdout : stderr);
	return error;
}
