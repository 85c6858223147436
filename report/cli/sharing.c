#include "report/cli/sharing.h"

#include "libcommon/base/text.h"
#include "report/pack/audit_view.h"
#include "report/pack/verify.h"

typedef struct error *file_check(struct invocation *invocation, const struct input_file *file,
				 struct buffer *out);

/* A file that cannot be read at all does not keep the others from being checked. */
static struct error *check_each_file(struct invocation *invocation, file_check *check)
{
	AUTO_BUFFER struct buffer text = { 0 };
	vec_for_each(path, &invocation->request->files) {
		AUTO_INPUT_FILE struct input_file file;
		struct error *error =
			input_file_open(&file, *path) ?: check(invocation, &file, &text);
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

static struct error *verify_one(struct invocation *invocation, const struct input_file *file,
				struct buffer *out)
{
	bool intact = false;
	struct error *error = verify_file(file, &invocation->progress, out, &intact);
	if (!intact)
		invocation->status = EXIT_FAILURE;
	return error;
}

struct error *sharing_verify(struct invocation *invocation)
{
	return check_each_file(invocation, verify_one);
}

static struct error *audit_one(struct invocation *invocation, const struct input_file *file,
			       struct buffer *out)
{
	AUTO_AUDIT struct audit audit = { 0 };
	struct error *error = audit_file(file, &invocation->progress, &audit);
	if (!error)
		(invocation->request->format == FORMAT_JSON ? audit_put_json : audit_put_text)(
			out, file->name, &audit);
	return error;
}

struct error *sharing_audit(struct invocation *invocation)
{
	return check_each_file(invocation, audit_one);
}
