/* Arranges decoded instructions into lines: labels, source, headings, and the hottest spots. */
#include "libcommon/base/text.h"
#include "report/annotate/annotator.h"
#include "report/symbols/demangle.h"

#include <inttypes.h>

struct layout {
	struct annotator *annotator;
	struct annotation *result;
	u32_vec line_of; /* by instruction; NO_ID for a form outside the time range */
	struct buffer text;
	uint32_t part;
	/* The source line in force; a file of 0 for none. */
	str_id file;
	uint32_t line;
	const char *source;
	struct strpool files;
	struct hashmap spot_by_line;
};

static bool is_shown(const struct annotator *annotator, const struct annotator_instruction *it)
{
	return it->site == NO_ID ||
	       annotator->sites.data[it->site].forms.data[it->form].in_time_range;
}

/* The instruction that a direct transfer leads to within the function, or NO_ID. */
static uint32_t local_target(const struct annotator *annotator,
			     const struct annotator_instruction *it, uint64_t from_ns)
{
	if (it->target_kind != TARGET_CODE || !is_shown(annotator, it) ||
	    (it->line.flow == FLOW_CALL && it->target == annotator->result->subject.code.start))
		return NO_ID;
	return annotator_instruction_at(annotator, it->target, from_ns);
}

/*
 * Whoever follows a call wants what the stacks show beyond a thunk, a PLT entry, or a function
 * that only ever passed the call on, and whose code was therefore not stored.
 */
static bool is_passed_through(const struct annotator *annotator, const struct subject *subject)
{
	if (strstr(subject->code.name, "_indirect_") || text_ends_with(subject->code.name, "@plt"))
		return true;
	vec_for_each(function, &annotator->profile->functions)
		if (function->object == subject->object && function->start == subject->code.start)
			return false;
	return true;
}

/* Leaves instruction numbers in target_line. */
static void name_targets(struct layout *layout)
{
	struct annotator *annotator = layout->annotator;
	struct annotator_instruction *all = annotator->instructions.data;
	uint64_t from_ns, to_ns;
	filter_time_range(&annotator->selection->filter, annotator->input, &from_ns, &to_ns);
	vec_for_each(it, &annotator->instructions) {
		it->line.target_line = local_target(annotator, it, from_ns);
		if (it->line.target_line != NO_ID)
			all[it->line.target_line].line.label = 1;
	}
	vec_for_each(it, &annotator->instructions)
		if (it->line.label)
			it->line.label = ++layout->result->label_count;
	vec_for_each(it, &annotator->instructions) {
		struct subject callee = { .object = NO_ID };
		if (it->target_kind != TARGET_CODE)
			continue;
		if (it->line.target_line == NO_ID) {
			listing_put_text(&layout->text, annotator, it, &callee);
		} else {
			const struct annotation_line *target = &all[it->line.target_line].line;
			buffer_printf(&layout->text, "%sL%u", it->line.text, target->label);
			if (target->addr != it->target)
				buffer_printf(&layout->text, "+%" PRIu64,
					      it->target - target->addr);
		}
		it->line.text = annotator_keep(annotator, &layout->text);
		if (callee.object != NO_ID &&
		    (it->line.callee == NO_ID || !is_passed_through(annotator, &callee)))
			it->line.callee = annotator_add_callee(annotator, callee, it->target);
	}
}

static void add_line(struct layout *layout, enum annotation_line_kind kind, const char *text,
		     const char *comment)
{
	vec_push(&layout->result->lines, (struct annotation_line){ .kind = kind,
								   .text = text,
								   .comment = comment,
								   .target_line = NO_ID,
								   .callee = NO_ID });
}

static const char *tidy_source(struct layout *layout, const char *text)
{
	for (text += strspn(text, " \t"); *text; text++)
		if (*text != '\r')
			buffer_put_u8(&layout->text, *text == '\t' ? ' ' : (uint8_t)*text);
	return annotator_keep(layout->annotator, &layout->text);
}

static void add_source(struct layout *layout, uint64_t addr)
{
	struct annotator *annotator = layout->annotator;
	const struct source_line *chain;
	const size_t depth = image_find_lines(annotator->image, addr, &chain);
	const str_id file = depth && chain->line ? strpool_add(&layout->files, chain->file) : 0;
	const uint32_t line = file ? chain->line : 0;
	if (file == layout->file && line == layout->line)
		return;
	layout->file = file;
	layout->line = line;
	if (!file)
		return;
	buffer_printf(&layout->text, "%s:%u", text_basename(chain->file), line);
	if (depth > 1) {
		buffer_put_text(&layout->text, " in ");
		demangle_put_short(&layout->text, chain->function);
		buffer_printf(&layout->text, ", from %s:%u", text_basename(chain[depth - 1].file),
			      chain[depth - 1].line);
	}
	const char *place = annotator_keep(annotator, &layout->text);
	const char *source = catalog_source(annotator->catalog, layout->result->subject.object,
					    strpool_get(&layout->files, file), line);
	layout->source = tidy_source(layout, source ?: "");
	layout->result->has_source = true;
	add_line(layout, LINE_SOURCE, layout->source, place);
}

/* Counts the line just added. */
static void add_to_spot(struct layout *layout, const struct annotator_instruction *it)
{
	struct annotation *result = layout->result;
	const uint32_t line = (uint32_t)result->lines.len - 1, fresh = (uint32_t)result->spots.len;
	const uint32_t index = hashmap_intern(
		&layout->spot_by_line,
		hashmap_pair(layout->file, layout->file ? layout->line : line), fresh);
	if (index == fresh) {
		const char *file = text_basename(strpool_get(&layout->files, layout->file));
		const char *place =
			layout->file
				? annotator_format(layout->annotator, "%s:%u", file, layout->line)
				: annotator_format(layout->annotator, "%s+0x%x",
						   it->part ? ".cold" : "", it->line.offset);
		vec_push(&result->spots,
			 (struct annotation_spot){ .line = line,
						   .place = place,
						   .text = layout->file ? layout->source : "" });
	}
	struct annotation_spot *spot = &result->spots.data[index];
	cost_add(&spot->self, it->line.self);
	if (it->line.self.weight > result->lines.data[spot->line].self.weight)
		spot->line = line;
}

static void add_headings(struct layout *layout, const struct annotator_instruction *it,
			 bool with_source)
{
	struct annotator *annotator = layout->annotator;
	const struct site *site = it->site == NO_ID ? NULL : &annotator->sites.data[it->site];
	if (it->part != layout->part) {
		demangle_put(&layout->text, annotator->parts.data[it->part].code.name);
		add_line(layout, LINE_PART, annotator_keep(annotator, &layout->text), "");
		layout->part = it->part;
		layout->file = 0;
	}
	if (with_source)
		add_source(layout, it->line.addr);
	if (site && site->forms.len > 1 && it->line.addr == site->start) {
		pokes_put_times(&layout->text, annotator, site, it->form);
		add_line(layout, LINE_FORM, annotator_keep(annotator, &layout->text), "");
	}
}

static int compare_spots(const void *left, const void *right)
{
	const struct annotation_spot *a = left, *b = right;
	return COMPARE(b->self.weight, a->self.weight) ?: COMPARE(a->line, b->line);
}

void layout_lines(struct annotator *annotator, bool with_source)
{
	struct annotation *result = annotator->result;
	struct layout layout = { .annotator = annotator, .result = result };
	vec_reserve(&layout.line_of, annotator->instructions.len);
	name_targets(&layout);
	vec_for_each(it, &annotator->instructions) {
		if (!is_shown(annotator, it)) {
			vec_push(&layout.line_of, NO_ID);
			continue;
		}
		add_headings(&layout, it, with_source);
		vec_push(&layout.line_of, (uint32_t)result->lines.len);
		it->line.instruction = (uint32_t)(it - annotator->instructions.data);
		vec_push(&result->lines, it->line);
		if (it->line.self.samples)
			add_to_spot(&layout, it);
		if (it->remark)
			add_line(&layout, LINE_REMARK, it->remark, "");
	}
	vec_for_each(line, &result->lines)
		if (line->target_line != NO_ID)
			line->target_line = layout.line_of.data[line->target_line];
	vec_for_each(spot, &result->spots)
		if (!*spot->text)
			spot->text = result->lines.data[spot->line].text;
	vec_sort(&result->spots, compare_spots);

	vec_deinit(&layout.line_of);
	buffer_deinit(&layout.text);
	strpool_deinit(&layout.files);
	hashmap_deinit(&layout.spot_by_line);
}
