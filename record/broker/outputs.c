#include "record/broker/outputs.h"

#include "libcommon/base/file.h"

#include <errno.h>

struct error *outputs_init(struct outputs *outputs, const struct settings *settings)
{
	*outputs = (struct outputs){ .settings = settings };
	struct output *output = &outputs->slots[OUTPUT_MAIN];
	struct error *error = output_file_open(&output->file, settings->output, OUTPUT_REPLACES);
	if (error || !settings->last_ns || output->file.is_stream)
		return error;
	/* A flight recorder may run for weeks, and must not keep a file system busy. */
	output->openings_left = 1;
	return output_file_close(&output->file);
}

void outputs_deinit(struct outputs *outputs)
{
	for (size_t i = 0; i < OUTPUT_SLOT_COUNT; i++)
		error_discard(output_file_close(&outputs->slots[i].file));
}

void outputs_allow_dump(struct outputs *outputs)
{
	outputs->slots[OUTPUT_DUMP].openings_left += outputs->settings->last_ns != 0;
}

static struct error *open_output(const struct outputs *outputs, struct output *output, bool is_dump)
{
	if (!output->openings_left)
		return error_errno(EACCES, "no further recording is due");
	output->openings_left--;
	output->is_committed = false;
	const char *path = outputs->settings->output;
	AUTO_FREE char *dated = is_dump ? output_file_dated_name(path) : NULL;
	struct error *error = output_file_open(&output->file, dated ?: path,
					       is_dump ? OUTPUT_IS_NEW : OUTPUT_REPLACES);
	if (error)
		error_discard(output_file_close(&output->file));
	return error;
}

/* A second time would put the recording in the place of the one that was kept as PATH.old. */
static struct error *commit_output(struct output *output)
{
	if (output->is_committed)
		return error_errno(EACCES, "%s has its name already", output->file.path);
	output->is_committed = true;
	return output_file_commit(&output->file);
}

static int answer_with_path(const struct output *output, struct error *error, struct message *reply)
{
	if (!error && output->file.path)
		buffer_put_text(&reply->payload, output->file.path);
	return message_put_error(reply, error);
}

static int close_output(struct output *output, struct message *reply)
{
	const int errnum = answer_with_path(
		output, output->is_committed ? output_file_locate(&output->file) : NULL, reply);
	struct error *late = output_file_close(&output->file);
	if (!errnum)
		return message_put_error(reply, late);
	error_destroy(late);
	return errnum;
}

int outputs_answer(struct outputs *outputs, const struct message *request, struct message *reply)
{
	if (request->id >= OUTPUT_SLOT_COUNT)
		return EINVAL;
	struct output *output = &outputs->slots[request->id];
	const bool is_open = output->file.path;
	if (request->code == REQUEST_OUTPUT_OPEN)
		return answer_with_path(
			output,
			is_open ? NULL : open_output(outputs, output, request->id == OUTPUT_DUMP),
			reply);
	if (!is_open)
		return EBADF;
	if (request->code == REQUEST_OUTPUT_WRITE)
		return file_write_all(output->file.fd, request->payload.data, request->payload.len);
	if (request->code == REQUEST_OUTPUT_COMMIT)
		return answer_with_path(output, commit_output(output), reply);
	return close_output(output, reply);
}

const char *outputs_unfinished_path(const struct outputs *outputs)
{
	for (size_t i = 0; i < OUTPUT_SLOT_COUNT; i++)
		if (outputs->slots[i].is_committed && outputs->slots[i].file.path)
			return outputs->slots[i].file.path;
	return NULL;
}
