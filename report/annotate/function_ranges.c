/* Gathers a function and its .cold parts with their bytes, or says why that cannot be done. */
#include "libcommon/base/facts.h"
#include "libcommon/base/text.h"
#include "report/annotate/annotator.h"

enum {
	MAX_PARTS = 16,
	/* Of all parts together. Real functions stay under a tenth of it. */
	MAX_CODE_SIZE = 2 << 20,
};

static const struct profile_note *find_note(const struct annotator *annotator, const char *topic,
					    uint32_t object)
{
	vec_for_each(note, &annotator->input->notes)
		if (note->object == object &&
		    strcmp(profile_text(annotator->profile, note->topic), topic) == 0)
			return note;
	return NULL;
}

static bool fact_has(const struct annotator *annotator, const char *key, const char *word)
{
	return strstr(profile_fact(annotator->profile, annotator->object->input, key) ?: "", word);
}

static const struct profile_note *note_on_missing_code(const struct annotator *annotator)
{
	const uint32_t object = annotator->result->subject.object;
	if (object_kind_is_kernel(annotator->object->kind))
		return find_note(annotator, NOTE_KERNEL_TEXT, object)
			       ?: find_note(annotator, NOTE_KERNEL_TEXT, NO_ID)
			       ?: find_note(annotator, NOTE_BUDGET, object);
	return find_note(annotator, NOTE_BINARY, object)
		       ?: find_note(annotator, NOTE_BUDGET, object);
}

static void put_note(struct buffer *out, const struct annotator *annotator,
		     const struct profile_note *note)
{
	buffer_printf(out, "%s%s%s", profile_text(annotator->profile, note->cause),
		      note->remedy ? "; " : "", profile_text(annotator->profile, note->remedy));
}

static void put_why_missing(struct buffer *out, const struct annotator *annotator)
{
	const enum object_kind kind = annotator->object->kind;
	const bool kernel = object_kind_is_kernel(kind);
	const struct profile_note *note = note_on_missing_code(annotator);
	const struct profile_note *budget = find_note(annotator, NOTE_BUDGET, NO_ID);
	if (object_traits[kind].is_unknown)
		buffer_put_text(out, "nothing is known of what lay at its address; see --info");
	else if (fact_has(annotator, FACT_REDACTED, "code"))
		buffer_put_text(out, "the file was packed with --redact code");
	else if (note)
		put_note(out, annotator, note);
	else if (kernel && fact_has(annotator, FACT_KCORE, "none"))
		buffer_put_text(out, "it was recorded with --kcore none");
	else if (!annotator->result->subject.code.size)
		buffer_put_text(out, "neither a symbol nor CFI says where its function starts");
	else if (kind == OBJECT_JIT)
		buffer_put_text(out, "a perf map names code but holds none; make the JIT write a "
				     "jitdump");
	else if (!annotator->input->format_version)
		buffer_printf(out, "a perf.data holds no code%s", kernel ? " without --kcore" : "");
	else if (!kernel && (fact_has(annotator, FACT_EMBED, "symbols") ||
			     fact_has(annotator, FACT_EMBED, "none")))
		buffer_printf(
			out, "it was recorded with --embed %s",
			profile_fact(annotator->profile, annotator->object->input, FACT_EMBED));
	else if (subject_find_function(annotator->profile, &annotator->result->subject) == NO_ID)
		buffer_printf(out, "it was on no sampled stack, so krec did not store it%s",
			      kernel && !fact_has(annotator, FACT_KCORE, "full")
				      ? "; --kcore full stores all kernel text"
				      : "");
	else if (kernel && fact_has(annotator, FACT_REDACTED, "kaslr"))
		buffer_put_text(out, "--redact kaslr dropped it");
	else if (budget)
		put_note(out, annotator, budget);
	else if (!annotator->input->finished || annotator->input->damaged_chunks)
		buffer_put_text(out, "it was in a part of the file that is cut off or damaged");
	else
		buffer_put_text(out, "krec did not store it");
}

static struct error *explain_missing(const struct annotator *annotator)
{
	static const char *const stand_ins[OBJECT_KIND_COUNT] = {
		[OBJECT_BINARY] = "the binary (--symfs)",
		[OBJECT_KERNEL] = "a vmlinux (--vmlinux)",
		[OBJECT_MODULE] = "the module's file (--symfs)",
	};
	const struct build_id *id = &annotator->object->id;
	AUTO_BUFFER struct buffer why = { 0 };
	put_why_missing(&why, annotator);
	if (stand_ins[annotator->object->kind] && id->size && !id->is_content_hash)
		buffer_printf(&why, "; %s with build ID %s can stand in",
			      stand_ins[annotator->object->kind], build_id_format(id).text);
	return error_format("no code for %s in %s: %s", annotator->result->name,
			    annotator->result->object_name, buffer_text(&why));
}

static struct image_function code_of_symbol(const struct symbol *symbol)
{
	return (struct image_function){ symbol->start, symbol->size, symbol->name, NO_ID };
}

/* Whether one of the direct jumps in `from` leads into `to`. */
static bool jumps_into(const struct annotator *annotator, const struct image_function *from,
		       const struct image_function *to)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	if (from->size <= MAX_CODE_SIZE)
		image_read_code(annotator->image, from, &bytes);
	struct instruction instruction;
	for (size_t at = 0; at < bytes.len; at += instruction.size) {
		disasm_decode(annotator->disasm, bytes.data + at, bytes.len - at, from->start + at,
			      &instruction);
		if (instruction.target_kind == TARGET_CODE && instruction.flow != FLOW_CALL &&
		    instruction.target - to->start < to->size)
			return true;
	}
	return false;
}

typedef VEC(struct image_function) code_list;

/* The functions that have the first `length` bytes of `name` for a name, and their .cold parts. */
static void find_family(const struct annotator *annotator, const char *name, size_t length,
			code_list *parents, code_list *colds)
{
	const struct symbol *symbol = NULL;
	while ((symbol = image_next_relative(annotator->image, name, symbol))) {
		if (strncmp(symbol->name, name, length) != 0)
			continue;
		if (!symbol->name[length] && parents->len < MAX_PARTS)
			vec_push(parents, code_of_symbol(symbol));
		else if (symtab_cold_parent_length(symbol->name) == length &&
			 colds->len < MAX_PARTS)
			vec_push(colds, code_of_symbol(symbol));
	}
}

/* Static functions can share a name, and then only the jumps tell whose part is whose. */
static void choose_parts(const struct annotator *annotator, code_list *out)
{
	struct image_function *code = &annotator->result->subject.code;
	const size_t parent_length = symtab_cold_parent_length(code->name);
	AUTO_VEC code_list parents = { 0 };
	AUTO_VEC code_list colds = { 0 };
	if (*code->name && !object_kind_is_jit(annotator->object->kind) && annotator->disasm)
		find_family(annotator, code->name, parent_length ?: strlen(code->name), &parents,
			    &colds);
	vec_for_each(parent, &parents) {
		if (parent_length && (parents.len == 1 || jumps_into(annotator, parent, code))) {
			*code = *parent;
			break;
		}
	}
	vec_push(out, *code);
	if (symtab_cold_parent_length(code->name))
		return;
	vec_for_each(cold, &colds)
		if (parents.len <= 1 || jumps_into(annotator, code, cold))
			vec_push(out, *cold);
}

static bool overlaps_a_part(const struct annotator *annotator, const struct image_function *code)
{
	vec_for_each(part, &annotator->parts)
		if (code->start - part->code.start < part->code.size ||
		    part->code.start - code->start < code->size)
			return true;
	return false;
}

/* A file's code lacks some of the relocations that the running code had. */
static void note_missing_relocations(const struct annotator *annotator, struct part *part)
{
	const size_t size = part->bytes.len;
	AUTO_FREE uint8_t *bytes = xcalloc(2, size);
	uint8_t *unsure = bytes + size;
	image_read_original(annotator->image, part->code.start, size, bytes, unsure);
	for (size_t i = 0; i < size; i++)
		if (unsure[i] == UNSURE_NOT_RELOCATED)
			part->flags[i] |= BYTE_NOT_RELOCATED;
	part->slide = image_kernel_slide(annotator->image);
}

static bool add_part(struct annotator *annotator, const struct image_function *code)
{
	size_t room = MAX_CODE_SIZE;
	vec_for_each(part, &annotator->parts)
		room -= part->bytes.len;
	if (!code->size || code->size > room || code->start + code->size < code->start ||
	    overlaps_a_part(annotator, code))
		return false;
	struct part part = { .code = *code };
	const enum code_origin origin = image_read_code(annotator->image, code, &part.bytes);
	if (origin == CODE_MISSING || !part.bytes.len) {
		buffer_deinit(&part.bytes);
		return false;
	}
	part.bytes.len = MIN(part.bytes.len, code->size);
	part.flags = xcalloc(part.bytes.len, sizeof(*part.flags));
	part.instruction_at = xcalloc(part.bytes.len, sizeof(*part.instruction_at));
	if (origin == CODE_FROM_FILE && object_kind_is_kernel(annotator->object->kind))
		note_missing_relocations(annotator, &part);
	annotator->origin = MAX(annotator->origin, origin);
	vec_push(&annotator->parts, part);
	return true;
}

/* Ties the profile's functions to the parts, and flags the addresses at which it has samples. */
static void match_samples(struct annotator *annotator)
{
	const struct profile *profile = annotator->profile;
	vec_resize(&annotator->part_of_function, profile->functions.len);
	for (uint32_t i = 0; i < profile->functions.len; i++) {
		const struct profile_function *function = &profile->functions.data[i];
		const uint32_t part = annotator_part_at(annotator, function->start);
		annotator->part_of_function.data[i] = NO_ID;
		if (part == NO_ID)
			continue;
		const struct subject sampled = subject_of_function(profile, i);
		const struct subject ours = { annotator->result->subject.object,
					      .code = annotator->parts.data[part].code };
		if (subject_same_code(profile, &sampled, &ours))
			annotator->part_of_function.data[i] = part;
	}
	vec_for_each(frame, &profile->frames) {
		const uint32_t index = annotator->part_of_function.data[frame->function];
		if (index == NO_ID || frame->is_return)
			continue;
		struct part *part = &annotator->parts.data[index];
		if (frame->addr - part->code.start < part->bytes.len)
			part->flags[frame->addr - part->code.start] |= BYTE_SAMPLED;
	}
}

/* Modules and BPF programs come and go, so what the code refers to depends on when it ran. */
static uint64_t time_of_a_sample(const struct annotator *annotator)
{
	const struct profile *profile = annotator->profile;
	const size_t end = annotator->input->first_sample + annotator->input->sample_count;
	for (size_t i = annotator->input->first_sample; i < end; i++) {
		const uint32_t frame = profile->stacks.data[profile->samples.stack[i]].frame;
		if (annotator->part_of_function.data[profile->frames.data[frame].function] != NO_ID)
			return profile->samples.time_ns[i];
	}
	return MAX(annotator->object->loaded_ns, annotator->input->start_ns);
}

struct error *parts_load(struct annotator *annotator)
{
	struct annotation *result = annotator->result;
	AUTO_VEC code_list codes = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };
	choose_parts(annotator, &codes);
	subject_put_name(&text, annotator->profile, &result->subject);
	result->name = annotator_keep(annotator, &text);

	if (result->subject.code.size > MAX_CODE_SIZE)
		return error_format("%s is too large to annotate: %s, and the limit is %s",
				    result->name, text_size(result->subject.code.size).text,
				    text_size(MAX_CODE_SIZE).text);
	if (!add_part(annotator, &result->subject.code))
		return explain_missing(annotator);
	if (!annotator->disasm)
		return error_format("cannot annotate %s: no disassembler for the architecture '%s'",
				    result->name, arch_name(annotator->object->arch));
	for (size_t i = 1; i < codes.len; i++)
		if (!add_part(annotator, &codes.data[i]))
			vec_push(&result->notes,
				 annotator_format(annotator, "the code of %s is missing",
						  codes.data[i].name));
	if (annotator->origin == CODE_FROM_FILE && object_kind_is_kernel(annotator->object->kind)) {
		buffer_put_text(&text, "this is the file's code, and the kernel's patches are not "
				       "shown: ");
		put_why_missing(&text, annotator);
		vec_push(&result->notes, annotator_keep(annotator, &text));
	}
	match_samples(annotator);
	annotator->time_ns = time_of_a_sample(annotator);
	return NULL;
}
