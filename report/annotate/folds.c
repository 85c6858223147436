/* Leaves out the lines that say nothing, and says so in their place. */
#include "libcommon/base/text.h"
#include "report/annotate/annotator.h"
#include "report/annotate/columns.h"

enum {
	MIN_FOLDED = 3,
	HOT_MARGIN = 4, /* instructions around each with a cost */
};

static bool stands_out(const struct annotation *annotation, const struct annotation_line *line)
{
	return line->kind == LINE_INSTRUCTION &&
	       (annotation_line_is_sampled(annotation, line) ||
		annotation->subject.asked_addr - line->addr < line->size);
}

/* What follows a jump or a return, and nothing leads to. */
static void mark_padding(const struct annotation *annotation, bool *folded)
{
	bool is_dead = false;
	for (size_t i = 0; i < annotation->lines.len; i++) {
		const struct annotation_line *line = &annotation->lines.data[i];
		if (line->kind != LINE_INSTRUCTION)
			continue;
		const bool is_trap = line->is_filler && !strstr(line->text, "nop");
		folded[i] = (is_dead || is_trap) && line->is_filler && !line->label &&
			    !line->patched && !stands_out(annotation, line);
		is_dead = ((is_dead || is_trap) && line->is_filler) || line->flow == FLOW_JUMP ||
			  line->flow == FLOW_RETURN;
	}
}

/* The lines of other kinds go with the instruction that they are about. */
static void mark_cold(const struct annotation *annotation, bool *folded)
{
	const struct annotation_line *lines = annotation->lines.data;
	const size_t count = annotation->lines.len;
	AUTO_FREE bool *is_near = xcalloc(count, sizeof(*is_near));
	bool has_any = false;
	for (int backwards = 0; backwards < 2; backwards++) {
		for (size_t n = 0, distance = HOT_MARGIN + 1; n < count; n++) {
			const size_t i = backwards ? count - 1 - n : n;
			distance = stands_out(annotation, &lines[i])
					   ? 0
					   : distance + (lines[i].kind == LINE_INSTRUCTION);
			if (lines[i].kind == LINE_INSTRUCTION)
				is_near[i] |= distance <= HOT_MARGIN;
			has_any |= !distance;
		}
	}
	for (size_t i = count - 1; i--;)
		if (lines[i].kind != LINE_INSTRUCTION && lines[i].kind != LINE_REMARK)
			is_near[i] = is_near[i + 1];
	for (size_t i = 0; has_any && i < count; i++) {
		is_near[i] |= i && lines[i].kind == LINE_REMARK && is_near[i - 1];
		folded[i] |= !is_near[i] && lines[i].kind != LINE_PART;
	}
}

/* NULL if they are too few to be worth it. */
static const char *describe(struct annotator *annotator, const struct annotation_line *lines,
			    size_t count)
{
	size_t instructions = 0, bytes = 0;
	bool is_padding = true;
	for (const struct annotation_line *line = lines; line < lines + count; line++) {
		instructions += line->kind == LINE_INSTRUCTION;
		bytes += line->size;
		is_padding &= line->is_filler;
	}
	if (instructions < MIN_FOLDED)
		return NULL;
	return is_padding
		       ? annotator_format(annotator, "%zu bytes of padding", bytes)
		       : annotator_format(annotator, "%zu %s without samples", instructions,
					  annotator->result->is_by_line ? "lines" : "instructions");
}

void folds_apply(struct annotator *annotator, const struct annotation_options *options)
{
	struct annotation *result = annotator->result;
	struct annotation_line *lines = result->lines.data;
	const size_t count = result->lines.len;
	AUTO_FREE bool *folded = xcalloc(count + 1, sizeof(*folded));
	AUTO_FREE uint32_t *new_index = xcalloc(count + 1, sizeof(*new_index));
	if (!options->keeps_padding)
		mark_padding(result, folded);
	if (options->only_hot)
		mark_cold(result, folded);
	bool shows_any = false;
	for (size_t i = 0; i < count; i++)
		shows_any |= !folded[i] && lines[i].kind == LINE_INSTRUCTION;
	uint32_t kept = 0;
	for (size_t i = 0, end; i < count; i = end) {
		for (end = i + 1; folded[i] && folded[end];)
			end++;
		const char *text =
			folded[i] && shows_any ? describe(annotator, &lines[i], end - i) : NULL;
		for (size_t at = i; at < end; at++) {
			new_index[at] = kept;
			if (!text)
				lines[kept++] = lines[at];
		}
		if (text)
			lines[kept++] =
				(struct annotation_line){ LINE_FOLD, text, "", .target_line = NO_ID,
							  .callee = NO_ID };
	}
	result->lines.len = kept;
	vec_for_each(line, &result->lines)
		if (line->target_line != NO_ID)
			line->target_line = new_index[line->target_line];
	vec_for_each(spot, &result->spots)
		spot->line = new_index[spot->line];
}
