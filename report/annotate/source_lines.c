/*
 * Annotation by line, for a runtime's function that has no machine code. A line takes the place of
 * an instruction. All versions of the function count: interpreted, compiled and inlined.
 */
#include "libcommon/base/text.h"
#include "report/annotate/annotator.h"
#include "report/model/names.h"

enum {
	/* Lines without samples are shown if they lie between two that are no further apart. */
	MAX_GAP = 200,
	MAX_LINES = 1 << 16,
	TAB_WIDTH = 8,
};

static const char *expand_tabs(struct annotator *annotator, const char *text)
{
	AUTO_BUFFER struct buffer out = { 0 };
	for (; *text; text++)
		if (*text == '\t')
			buffer_printf(&out, "%*s", (int)(TAB_WIDTH - out.len % TAB_WIDTH), "");
		else
			buffer_put_u8(&out, (uint8_t)*text);
	return annotator_keep(annotator, &out);
}

static void add_line(struct annotator *annotator, const char *file, uint32_t number,
		     bool has_samples)
{
	const char *text =
		catalog_source(annotator->catalog, annotator->result->subject.object, file, number);
	if (!text && !has_samples)
		return;
	annotator->result->has_source |= text != NULL;
	vec_push(&annotator->instructions,
		 (struct annotator_instruction){
			 .line = { .kind = LINE_INSTRUCTION,
				   .text = text	    ? expand_tabs(annotator, text)
					   : number ? annotator_format(annotator, "%s:%u",
								       text_basename(file), number)
						    : "(no line)",
				   .comment = "",
				   .addr = number,
				   .instruction = (uint32_t)annotator->instructions.len,
				   .offset = number,
				   .target_line = NO_ID,
				   .callee = NO_ID,
				   .flow = FLOW_CALL,
				   .size = 1 },
			 .site = NO_ID });
}

/* Of the frames of that row: their lines, sorted. Returns their file. */
static str_id list_lines(struct annotator *annotator, uint32_t row, u32_vec *out)
{
	const struct profile *profile = annotator->profile;
	str_id file = 0;
	vec_for_each(function, &profile->functions)
		vec_push(&annotator->part_of_function, function->row == row ? 0 : NO_ID);
	for (uint32_t frame = 0; frame < profile->frames.len; frame++) {
		if (profile_frame_function(profile, frame)->row != row)
			continue;
		const struct profile_line *line = frame_line(profile, frame, 0);
		file = file ?: line ? line->file : 0;
		vec_push(out, line ? line->line : 0);
	}
	vec_sort(out, vec_compare_u32);
	return file;
}

struct error *source_lines_load(struct annotator *annotator)
{
	struct annotation *result = annotator->result;
	const struct profile *profile = annotator->profile;
	AUTO_BUFFER struct buffer name = { 0 };
	subject_put_name(&name, profile, &result->subject);
	result->name = annotator_keep(annotator, &name);
	const uint32_t index = subject_find_function(profile, &result->subject);
	AUTO_VEC u32_vec lines = { 0 };
	const str_id file_id =
		index == NO_ID ? 0
			       : list_lines(annotator, profile->functions.data[index].row, &lines);
	if (!file_id)
		return error_format(
			"no code for %s in %s: it has neither lines nor stored instructions",
			result->name, result->object_name);
	const char *file = profile_text(profile, file_id);
	const struct profile_function *function = &profile->functions.data[index];
	/* Python's have an address for each line, and one more. */
	const uint64_t end =
		function->line ? function->line + MIN(function->size, (uint64_t)MAX_LINES) - 1 : 0;
	uint64_t next = function->line;
	for (size_t i = 0; i < lines.len; i++) {
		const uint32_t line = lines.data[i];
		if (i && line == lines.data[i - 1])
			continue;
		for (; next && next < line && line - next <= MAX_GAP &&
		       annotator->instructions.len < MAX_LINES;
		     next++)
			add_line(annotator, file, (uint32_t)next, false);
		add_line(annotator, file, line, true);
		next = line ? line + UINT64_C(1) : next;
	}
	for (const uint64_t last = MIN(end, next + MAX_GAP); next < last; next++)
		add_line(annotator, file, (uint32_t)next, false);
	vec_push(&result->notes,
		 annotator_format(annotator,
				  result->has_source
					  ? "by line of %s"
					  : "by line; for the text of %s, give --source-dir",
				  file));
	return NULL;
}

static int compare_spots(const void *left, const void *right)
{
	const struct annotation_spot *a = left, *b = right;
	return COMPARE(b->self.weight, a->self.weight) ?: COMPARE(a->line, b->line);
}

void source_lines_lay_out(struct annotator *annotator)
{
	struct annotation *result = annotator->result;
	vec_for_each(it, &annotator->instructions) {
		if (it->line.self.samples)
			vec_push(&result->spots,
				 (struct annotation_spot){
					 it->line.self, (uint32_t)result->lines.len,
					 annotator_format(annotator, "line %u", it->line.offset),
					 it->line.text + strspn(it->line.text, " ") });
		vec_push(&result->lines, it->line);
	}
	vec_sort(&result->spots, compare_spots);
}
