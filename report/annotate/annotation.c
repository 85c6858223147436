#include "report/annotate/draft.h"

static void draft_deinit(struct draft *draft)
{
	vec_for_each(part, &draft->parts) {
		buffer_deinit(&part->bytes);
		free(part->flags);
		free(part->instruction_at);
	}
	vec_for_each(site, &draft->sites) {
		vec_deinit(&site->forms);
		vec_deinit(&site->changes);
	}
	vec_deinit(&draft->parts);
	vec_deinit(&draft->part_of_function);
	vec_deinit(&draft->pokes);
	vec_deinit(&draft->sites);
	vec_deinit(&draft->instructions);
	disasm_destroy(draft->disasm);
	annotation_destroy(draft->result);
}

struct error *annotation_create(const struct selection *selection, struct catalog *catalog,
				const struct subject *subject,
				const struct annotation_options *options, struct annotation **ret)
{
	const struct profile *profile = selection->profile;
	const struct profile_object *object = &profile->objects.data[subject->object];
	CLEANUP(draft_deinit)
	struct draft draft = {
		.result = xcalloc(1, sizeof(*draft.result)),
		.selection = selection,
		.profile = profile,
		.object = object,
		.input = &profile->inputs.data[object->input],
		.catalog = catalog,
		.image = catalog_image(catalog, subject->object),
		.disasm = disasm_create(object->arch, options->syntax),
	};
	draft.result->subject = *subject;
	draft.result->object_name = profile_text(profile, object->name);
	struct error *error = parts_load(&draft);
	if (error)
		return error;
	pokes_rewind(&draft);
	listing_decode(&draft);
	pokes_add_forms(&draft);
	costs_count(&draft);
	marks_add(&draft);
	layout_lines(&draft, !options->no_source);
	*ret = TAKE(draft.result);
	return NULL;
}

void annotation_destroy(struct annotation *annotation)
{
	if (!annotation)
		return;
	vec_deinit(&annotation->lines);
	vec_deinit(&annotation->spots);
	vec_deinit(&annotation->callees);
	vec_deinit(&annotation->notes);
	arena_deinit(&annotation->texts);
	free(annotation);
}

uint32_t annotation_hottest_line(const struct annotation *annotation)
{
	const struct annotation_line *best = NULL;
	vec_for_each(line, &annotation->lines) {
		if (line->kind == LINE_INSTRUCTION &&
		    (!best || (COMPARE(line->self.weight, best->self.weight)
				       ?: COMPARE(line->beneath.weight, best->beneath.weight)) > 0))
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
