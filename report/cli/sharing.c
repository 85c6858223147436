#include "report/cli/sharing.h"

#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "report/pack/audit_view.h"
#include "report/pack/pack.h"
#include "report/pack/verify.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct error *file_check(struct invocation *invocation, const char *name,
				 const struct byte_store *store, struct buffer *out);

/* A file that cannot be read at all does not keep the others from being checked. */
static struct error *check_each_file(struct invocation *invocation, file_check *check)
{
	AUTO_BUFFER struct buffer text = { 0 };
	vec_for_each(path, &invocation->request->files) {
		AUTO_INPUT_FILE struct input_file file;
		struct error *error = input_file_open(&file, *path)
					      ?: check(invocation, file.name, &file.store, &text);
		if (error) {
			text_diagnose("%s", error->message);
			error_destroy(error);
			invocation->status = EXIT_FAILURE;
		}
	}
	struct error *error = text.len ? invocation_open_output(invocation) : NULL;
	if (!error)
		buffer_put(&invocation->output.text, text.data, text.len);
	return error;
}

static struct error *verify_one(struct invocation *invocation, const char *name,
				const struct byte_store *store, struct buffer *out)
{
	bool intact = false;
	struct error *error = verify_file(name, store, &invocation->progress, out, &intact);
	if (!intact)
		invocation->status = EXIT_FAILURE;
	return error;
}

struct error *sharing_verify(struct invocation *invocation)
{
	return check_each_file(invocation, verify_one);
}

static struct error *audit_one(struct invocation *invocation, const char *name,
			       const struct byte_store *store, struct buffer *out)
{
	AUTO_AUDIT struct audit audit = { 0 };
	struct error *error = audit_file(name, store, &invocation->progress, &audit);
	if (!error)
		(invocation->request->format == FORMAT_JSON ? audit_put_json
							    : audit_put_text)(out, name, &audit);
	return error;
}

struct error *sharing_audit(struct invocation *invocation)
{
	return check_each_file(invocation, audit_one);
}

static void put_result(struct buffer *out, const struct request *request,
		       const struct pack_result *result, uint64_t all_samples)
{
	buffer_printf(out, "Packed %s", text_count(result->samples).text);
	if (result->samples != all_samples)
		buffer_printf(out, " of %s", text_count(all_samples).text);
	buffer_printf(out, " samples, with line numbers for %s functions.\n",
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
}

/* A file of several recordings becomes one of as many, less those that the filters leave empty. */
static struct error *pack_parts(struct invocation *invocation, int fd, struct pack_result *sum,
				uint64_t *all_samples)
{
	const struct request *request = invocation->request;
	const struct pack_options options = { request->redactions, request->with_source,
					      &invocation->progress };
	AUTO_INPUT_FILE struct input_file file;
	struct error *error = invocation_open_input(invocation, &file);
	bool any = false;
	for (size_t i = 0; i < file.parts.len && !error; i++) {
		error = invocation_load_part(invocation, &file, i, LOAD_ALL_EVENTS);
		if (error)
			break;
		const struct selection *selection = invocation->main.selection;
		*all_samples += selection->profile->samples.len;
		if (!selection->selected.samples && selection->profile->samples.len)
			continue;
		struct pack_result result = { 0 };
		error = pack_write(selection, replay_catalog(invocation->main.replay), &options, fd,
				   &result);
		sum->samples += result.samples;
		sum->functions_with_lines += result.functions_with_lines;
		sum->source_lines += result.source_lines;
		sum->unclean_functions += result.unclean_functions;
		any = true;
	}
	return error || any ? error : error_format("nothing to pack: no sample passes the filters");
}

static struct error *pack_file(struct invocation *invocation, struct buffer *report)
{
	const struct request *request = invocation->request;
	AUTO_BYTE_STORE struct byte_store packed = { .fd = memfd_create("packed", MFD_CLOEXEC) };
	if (packed.fd < 0)
		return error_errno(errno, "cannot make a temporary file");
	struct pack_result result = { 0 };
	uint64_t all_samples = 0;
	struct error *error = pack_parts(invocation, packed.fd, &result, &all_samples);
	if (error)
		return error;
	packed.size = (uint64_t)lseek(packed.fd, 0, SEEK_END);
	const char *name = request->output_path ?: "standard output";
	AUTO_AUDIT struct audit audit = { 0 };
	error = audit_file(name, &packed, &invocation->progress, &audit);
	if (error)
		return error;
	const int errnum = byte_store_save(&packed, request->output_path);
	if (errnum)
		return error_errno(errnum, "cannot write %s", name);
	put_result(report, request, &result, all_samples);
	audit_put_text(report, name, &audit);
	return NULL;
}

struct error *sharing_pack(struct invocation *invocation)
{
	const struct request *request = invocation->request;
	const char *path = request->output_path;
	if (!path && isatty(STDOUT_FILENO))
		return error_format("a recording is binary; name a file with -o");
	if (invocation_is_input(invocation, path ?: "/dev/stdout"))
		return error_format("%s is the input; name another file for -o",
				    path ?: "standard output");
	AUTO_BUFFER struct buffer report = { 0 };
	struct error *error = pack_file(invocation, &report);
	if (!error && !request->quiet)
		fputs(buffer_text(&report), path ? stdout : stderr);
	return error;
}
