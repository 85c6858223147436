/*
 * Lists where krep takes instructions to start, in hexadecimal, to hold against objdump.
 *   list-instructions ARCH FILE      raw code; a direct transfer's target follows its offset
 *   list-instructions RECORDING      every kernel function, annotated; their bytes go to standard
 *                                    error as assembly, and offsets count through all of them
 */
#include "libcommon/base/file.h"
#include "report/annotate/annotation.h"
#include "report/replay/replay.h"

#include <inttypes.h>
#include <stdio.h>

static struct error *list_raw(const char *arch, const char *path)
{
	AUTO_BUFFER struct buffer code = { 0 };
	struct error *error = file_read(path, 1024 * MIB, &code);
	struct disasm *disasm = disasm_create(arch_from_name(arch), SYNTAX_ATT);
	if (!disasm)
		return error_format("no architecture is called %s", arch);
	struct instruction it;
	for (size_t at = 0; !error && at < code.len; at += it.size) {
		disasm_decode(disasm, code.data + at, code.len - at, at, &it);
		if (it.target_kind == TARGET_CODE && it.target < code.len)
			printf("%zx %" PRIx64 "\n", at, it.target);
		else
			printf("%zx%s\n", at, it.known ? "" : " unknown");
	}
	disasm_destroy(disasm);
	return error;
}

static void list_annotation(const struct annotation *annotation, uint64_t *offset)
{
	vec_for_each(line, &annotation->lines) {
		if (line->kind != LINE_INSTRUCTION)
			continue;
		if (!line->offset)
			fprintf(stderr, "f%" PRIx64 ":\n", *offset);
		printf("%" PRIx64 "\n", *offset);
		for (size_t i = 0; i < line->size; i++)
			fprintf(stderr, "%s%u", i ? "," : ".byte ", line->bytes[i]);
		fputc('\n', stderr);
		*offset += line->size;
	}
}

static struct error *list_recording(const char *path)
{
	struct replay *replay = replay_create(&(struct replay_options){ 0 });
	struct error *error = replay_add_file(replay, path);
	const struct profile *profile = replay_profile(replay);
	struct catalog *catalog = replay_catalog(replay);
	/* The first moment alone, so that each instruction has one form. */
	struct selection *selection = selection_create(profile, &(struct filter){ .to_ns = 1 });
	uint64_t offset = 0;
	for (uint32_t object = 0; !error && object < profile->objects.len; object++) {
		if (!object_kind_is_kernel(profile->objects.data[object].kind))
			continue;
		AUTO_VEC subject_list subjects = { 0 };
		vec_for_each(it, &image_symbols(catalog_image(catalog, object))->symbols)
			if (it->kind == SYMBOL_FUNCTION && !symtab_cold_parent_length(it->name))
				vec_push(&subjects, (struct subject){ object,
								      { it->start, it->size,
									it->name, NO_ID } });
		vec_for_each(subject, &subjects) {
			AUTO_ANNOTATION struct annotation *annotation = NULL;
			if (!error_discard(annotation_create(
				    selection, catalog, subject,
				    &(struct annotation_options){ .no_source = true },
				    &annotation)))
				list_annotation(annotation, &offset);
		}
	}
	selection_destroy(selection);
	replay_destroy(replay);
	return error;
}

int main(int argc, char **argv)
{
	setvbuf(stderr, NULL, _IOFBF, BUFSIZ);
	struct error *error = argc == 3	  ? list_raw(argv[1], argv[2])
			      : argc == 2 ? list_recording(argv[1])
					  : error_format("usage: list-instructions [ARCH] FILE");
	if (error)
		fprintf(stderr, "list-instructions: %s\n", error->message);
	return error_discard(error) ? EXIT_FAILURE : EXIT_SUCCESS;
}
