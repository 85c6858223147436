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

typedef struct error *file_check(struct session *session, const char *name,
				 const struct source *source, struct buffer *out);

/* A file that cannot be read at all does not keep the others from being checked. */
static struct error *check_each_file(struct session *session, file_check *check)
{
	AUTO_BUFFER struct buffer text = { 0 };
	vec_for_each(path, &session->request->files) {
		AUTO_INPUT_FILE struct input_file file;
		struct error *error = input_file_open(&file, *path)
					      ?: check(session, file.name, &file.source, &text);
		if (error) {
			text_diagnose("%s", error->message);
			error_destroy(error);
			session->status = EXIT_FAILURE;
		}
	}
	struct error *error = text.len ? session_open_output(session) : NULL;
	if (!error)
		buffer_put(&session->output.text, text.data, text.len);
	return error;
}

static struct error *verify_one(struct session *session, const char *name,
				const struct source *source, struct buffer *out)
{
	bool intact = false;
	struct error *error = verify_source(name, source, &session->progress, out, &intact);
	if (!intact)
		session->status = EXIT_FAILURE;
	return error;
}

struct error *sharing_verify(struct session *session)
{
	return check_each_file(session, verify_one);
}

static struct error *audit_one(struct session *session, const char *name,
			       const struct source *source, struct buffer *out)
{
	AUTO_AUDIT struct audit audit = { 0 };
	struct error *error = audit_source(name, source, &session->progress, &audit);
	if (!error)
		(session->request->format == FORMAT_JSON ? audit_put_json
							 : audit_put_text)(out, name, &audit);
	return error;
}

struct error *sharing_audit(struct session *session)
{
	return check_each_file(session, audit_one);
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
static struct error *pack_parts(struct session *session, int fd, struct pack_result *sum,
				uint64_t *all_samples)
{
	const struct request *request = session->request;
	const struct pack_options options = { request->redactions, request->with_source,
					      &session->progress };
	AUTO_INPUT_FILE struct input_file file;
	struct error *error = session_open_input(session, &file);
	bool any = false;
	for (size_t i = 0; i < file.parts.len && !error; i++) {
		error = session_load_part(session, &file, i, LOAD_ALL_EVENTS);
		if (error)
			break;
		const struct selection *selection = session->main.selection;
		*all_samples += selection->profile->samples.len;
		if (!selection->selected.samples && selection->profile->samples.len)
			continue;
		struct pack_result result = { 0 };
		error = pack_write(selection, replay_catalog(session->main.replay), &options, fd,
				   &result);
		sum->samples += result.samples;
		sum->functions_with_lines += result.functions_with_lines;
		sum->source_lines += result.source_lines;
		sum->unclean_functions += result.unclean_functions;
		any = true;
	}
	return error || any ? error : error_format("nothing to pack: no sample passes the filters");
}

static struct error *pack_file(struct session *session, struct buffer *report)
{
	const struct request *request = session->request;
	AUTO_SOURCE struct source packed = { .fd = memfd_create("packed", MFD_CLOEXEC) };
	if (packed.fd < 0)
		return error_errno(errno, "cannot make a temporary file");
	struct pack_result result = { 0 };
	uint64_t all_samples = 0;
	struct error *error = pack_parts(session, packed.fd, &result, &all_samples);
	if (error)
		return error;
	packed.size = (uint64_t)lseek(packed.fd, 0, SEEK_END);
	const char *name = request->output_path ?: "standard output";
	AUTO_AUDIT struct audit audit = { 0 };
	error = audit_source(name, &packed, &session->progress, &audit);
	if (error)
		return error;
	const int errnum = source_save(&packed, request->output_path);
	if (errnum)
		return error_errno(errnum, "cannot write %s", name);
	put_result(report, request, &result, all_samples);
	audit_put_text(report, name, &audit);
	return NULL;
}

struct error *sharing_pack(struct session *session)
{
	const struct request *request = session->request;
	const char *path = request->output_path;
	if (!path && isatty(STDOUT_FILENO))
		return error_format("a recording is binary; name a file with -o");
	if (session_is_input(session, path ?: "/dev/stdout"))
		return error_format("%s is the input; name another file for -o",
				    path ?: "standard output");
	AUTO_BUFFER struct buffer report = { 0 };
	struct error *error = pack_file(session, &report);
	if (!error && !request->quiet)
		fputs(buffer_text(&report), path ? stdout : stderr);
	return error;
}
