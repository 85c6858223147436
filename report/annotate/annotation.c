#include "report/annotate/annotator.h"
#include "report/annotate/columns.h"

static void annotator_deinit(struct annotator *annotator)
{
	vec_for_each(part, &annotator->parts) {
		buffer_deinit(&part->bytes);
		free(part->flags);
		free(part->instruction_at);
	}
	vec_for_each(site, &annotator->sites) {
		vec_deinit(&site->forms);
		vec_deinit(&site->changes);
	}
	vec_deinit(&annotator->parts);
	vec_deinit(&annotator->part_of_function);
	vec_deinit(&annotator->pokes);
	vec_deinit(&annotator->sites);
	vec_deinit(&annotator->instructions);
	disasm_destroy(annotator->disasm);
	annotation_destroy(annotator->result);
}

struct error *annotation_create(const struct selection *selection, struct catalog *catalog,
				const struct subject *wanted,
				const struct annotation_options *options, struct annotation **ret)
{
	const struct profile *profile = selection->profile;
	const struct subject found = subject_with_code(profile, catalog, wanted), *subject = &found;
	const struct profile_object *object = &profile->objects.data[subject->object];
	CLEANUP(annotator_deinit)
	struct annotator annotator = {
		.result = xcalloc(1, sizeof(*annotator.result)),
		.selection = selection,
		.profile = profile,
		.object = object,
		.input = &profile->inputs.data[object->input],
		.catalog = catalog,
		.image = catalog_image(catalog, subject->object),
		.disasm = disasm_create(object->arch, options->syntax),
	};
	annotator.result->subject = *subject;
	annotator.result->object_name = profile_text(profile, object->name);
	const bool is_by_line = annotator.result->is_by_line =
		subject_is_by_line(profile, catalog, subject);
	struct error *error = is_by_line ? source_lines_load(&annotator) : parts_load(&annotator);
	if (error)
		return error;
	if (!is_by_line) {
		pokes_rewind(&annotator);
		listing_decode(&annotator);
		pokes_add_forms(&annotator);
	}
	costs_count(&annotator);
	if (options->lists_hits)
		costs_list_hits(&annotator);
	if (options->group)
		members_count(&annotator);
	if (is_by_line) {
		source_lines_lay_out(&annotator);
	} else {
		branches_count(&annotator);
		marks_add(&annotator);
		layout_lines(&annotator, !options->no_source);
	}
	folds_apply(&annotator, options);
	annotator.result->asked_line =
		subject->asked_addr ? annotation_line_at(annotator.result, subject->asked_addr)
				    : NO_ID;
	*ret = TAKE(annotator.result);
	return NULL;
}

void annotation_destroy(struct annotation *annotation)
{
	if (!annotation)
		return;
	vec_deinit(&annotation->lines);
	vec_deinit(&annotation->spots);
	vec_deinit(&annotation->callees);
	vec_for_each(member, &annotation->members)
		free(member->by_instruction);
	vec_deinit(&annotation->members);
	free(annotation->branches);
	vec_deinit(&annotation->columns);
	vec_deinit(&annotation->hits);
	vec_deinit(&annotation->notes);
	arena_deinit(&annotation->texts);
	free(annotation);
}

int annotation_compare_heat(const struct annotation *annotation, const struct annotation_line *a,
			    const struct annotation_line *b)
{
	return COMPARE(a->self.weight, b->self.weight)
		       ?: COMPARE(a->beneath.weight, b->beneath.weight)
		       ?: COMPARE(annotation_branch_count(annotation, a),
				  annotation_branch_count(annotation, b));
}

uint32_t annotation_hottest_line(const struct annotation *annotation)
{
	const struct annotation_line *best = NULL;
	vec_for_each(line, &annotation->lines) {
		if (line->kind == LINE_INSTRUCTION &&
		    (!best || annotation_compare_heat(annotation, line, best) > 0))
			best = line;
	}
	return best ? (uint32_t)(best - annotation->lines.data) : 0;
}

uint32_t annotation_line_at(const struct annotation *annotation, uint64_t addr)
{
	vec_for_each(line, &annotation->lines)
		if (line->kind == LINE_INSTRUCTION && addr - line->addr < line->size)
			return (uint32_t)(line - annotation->lines.data);
	return NO_ID;
}
