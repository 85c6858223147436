/*
 * Annotates every function of the kernel and its modules, and prints each patch mark:
 * object, function and remark, with tabs between. Last comes the number of instructions.
 *   patch-census RECORDING DEBUG_DIR
 */
#include "report/annotate/annotation.h"
#include "report/replay/replay.h"

#include <stdio.h>

static size_t print_marks(const struct selection *selection, struct catalog *catalog,
			  const struct subject *subject)
{
	AUTO_ANNOTATION struct annotation *annotation = NULL;
	if (error_discard(annotation_create(selection, catalog, subject,
					    &(struct annotation_options){ .no_source = true },
					    &annotation)))
		return 0;
	size_t instructions = 0;
	vec_for_each(line, &annotation->lines) {
		instructions += line->kind == LINE_INSTRUCTION;
		if (line->kind == LINE_REMARK)
			printf("%s\t%s\t%s\n", annotation->object_name, annotation->name,
			       line->text);
	}
	return instructions;
}

int main(int argc, char **argv)
{
	const char *debug_dir = argc == 3 ? argv[2] : "";
	struct replay *replay = replay_create(&(struct replay_options){
		.catalog = { .debug_dirs = &debug_dir, .debug_dir_count = 1 } });
	if (argc != 3 || error_discard(replay_add_file(replay, argv[1]))) {
		fprintf(stderr, "usage: patch-census RECORDING DEBUG_DIR\n");
		return 2;
	}
	const struct profile *profile = replay_profile(replay);
	struct catalog *catalog = replay_catalog(replay);
	/* No sample passes, which makes each annotation quick. */
	struct selection *selection = selection_create(profile, &(struct filter){ .to_ns = 1 });
	size_t instructions = 0;
	for (uint32_t object = 0; object < profile->objects.len; object++) {
		const enum object_kind kind = profile->objects.data[object].kind;
		if (kind != OBJECT_KERNEL && kind != OBJECT_MODULE)
			continue;
		const struct symtab *symtab = image_symbols(catalog_image(catalog, object));
		AUTO_VEC subject_list subjects = { 0 };
		vec_for_each(symbol, &symtab->symbols)
			if (symbol->kind == SYMBOL_FUNCTION &&
			    !symtab_cold_parent_length(symbol->name))
				vec_push(&subjects, (struct subject){ object,
								      { symbol->start, symbol->size,
									symbol->name, NO_ID } });
		vec_for_each(subject, &subjects)
			instructions += print_marks(selection, catalog, subject);
	}
	printf("%zu\n", instructions);
	selection_destroy(selection);
	replay_destroy(replay);
	return 0;
}
