/* Gathers a function and its .cold parts with their bytes, or says why that cannot be done. */
#include "libcommon/base/facts.h"
#include "libcommon/base/text.h"
#include "report/annotate/draft.h"

enum {
	MAX_PARTS = 16,
	/* Of all parts together. Real functions stay under a tenth of it. */
	MAX_CODE_SIZE = 2 << 20,
};

static const struct profile_note *find_note(const struct draft *draft, const char *topic,
					    uint32_t object)
{
	vec_for_each(note, &draft->input->notes)
		if (note->object == object &&
		    strcmp(profile_text(draft->profile, note->topic), topic) == 0)
			return note;
	return NULL;
}

static bool fact_has(const struct draft *draft, const char *key, const char *word)
{
	return strstr(profile_fact(draft->profile, draft->object->input, key) ?: "", word);
}

static const struct profile_note *note_on_missing_code(const struct draft *draft)
{
	const uint32_t object = draft->result->subject.object;
	if (object_kind_is_kernel(draft->object->kind))
		return find_note(draft, NOTE_KERNEL_TEXT, object)
			       ?: find_note(draft, NOTE_KERNEL_TEXT, NO_ID)
			       ?: find_note(draft, NOTE_BUDGET, object);
	return find_note(draft, NOTE_BINARY, object) ?: find_note(draft, NOTE_BUDGET, object);
}

static bool is_on_a_stack(const struct draft *draft)
{
	for (uint32_t i = 0; i < draft->profile->functions.len; i++) {
		const struct subject other = subject_of_function(draft->profile, i);
		if (subject_same_code(draft->profile, &other, &draft->result->subject))
			return true;
	}
	return false;
}

static void put_note(struct buffer *out, const struct draft *draft, const struct profile_note *note)
{
	buffer_printf(out, "%s%s%s", profile_text(draft->profile, note->cause),
		      note->remedy ? "; " : "", profile_text(draft->profile, note->remedy));
}

static void put_why_missing(struct buffer *out, const struct draft *draft)
{
	const enum object_kind kind = draft->object->kind;
	const bool kernel = object_kind_is_kernel(kind);
	const struct profile_note *note = note_on_missing_code(draft);
	const struct profile_note *budget = find_note(draft, NOTE_BUDGET, NO_ID);
	if (kind == OBJECT_UNKNOWN_KERNEL || kind == OBJECT_UNKNOWN_USER)
		buffer_put_text(out, "nothing is known of what lay at its address; see --info");
	else if (fact_has(draft, FACT_REDACTED, "code"))
		buffer_put_text(out, "the file was packed with --redact code");
	else if (note)
		put_note(out, draft, note);
	else if (kernel && fact_has(draft, FACT_KCORE, "none"))
		buffer_put_text(out, "it was recorded with --kcore none");
	else if (!draft->result->subject.code.size)
		buffer_put_text(out, "neither a symbol nor CFI says where its function starts");
	else if (kind == OBJECT_JIT)
		buffer_put_text(out, "a perf map names code but holds none; make the JIT write a "
				     "jitdump");
	else if (!draft->input->format_version)
		buffer_printf(out, "a perf.data holds no code%s", kernel ? " without --kcore" : "");
	else if (!kernel &&
		 (fact_has(draft, FACT_EMBED, "symbols") || fact_has(draft, FACT_EMBED, "none")))
		buffer_printf(out, "it was recorded with --embed %s",
			      profile_fact(draft->profile, draft->object->input, FACT_EMBED));
	else if (!is_on_a_stack(draft))
		buffer_printf(out, "it was on no sampled stack, so krec did not store it%s",
			      kernel && !fact_has(draft, FACT_KCORE, "full")
				      ? "; --kcore full stores all kernel text"
				      : "");
	else if (kernel && fact_has(draft, FACT_REDACTED, "kaslr"))
		buffer_put_text(out, "--redact kaslr dropped it");
	else if (budget)
		put_note(out, draft, budget);
	else if (!draft->input->finished || draft->input->damaged_chunks)
		buffer_put_text(out, "it was in a part of the file that is cut off or damaged");
	else
		buffer_put_text(out, "krec did not store it");
}

static struct error *explain_missing(const struct draft *draft)
{
	static const char *const stand_ins[OBJECT_KIND_COUNT] = {
		[OBJECT_BINARY] = "the binary (--symfs)",
		[OBJECT_KERNEL] = "a vmlinux (--vmlinux)",
		[OBJECT_MODULE] = "the module's file (--symfs)",
	};
	const struct build_id *id = &draft->object->id;
	AUTO_BUFFER struct buffer why = { 0 };
	put_why_missing(&why, draft);
	if (stand_ins[draft->object->kind] && id->size && !id->is_content_hash)
		buffer_printf(&why, "; %s with build ID %s can stand in",
			      stand_ins[draft->object->kind], build_id_format(id).text);
	return error_format("no code for %s in %s: %s", draft->result->name,
			    draft->result->object_name, buffer_text(&why));
}

static struct image_function code_of_symbol(const struct symbol *symbol)
{
	return (struct image_function){ symbol->start, symbol->size, symbol->name, NO_ID };
}

/* Whether one of the direct jumps in `from` leads into `to`. */
static bool jumps_into(const struct draft *draft, const struct image_function *from,
		       const struct image_function *to)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	if (from->size <= MAX_CODE_SIZE)
		image_read_code(draft->image, from, &bytes);
	struct instruction instruction;
	for (size_t at = 0; at < bytes.len; at += instruction.size) {
		disasm_decode(draft->disasm, bytes.data + at, bytes.len - at, from->start + at,
			      &instruction);
		if (instruction.target_kind == TARGET_CODE && instruction.flow != FLOW_CALL &&
		    instruction.target - to->start < to->size)
			return true;
	}
	return false;
}

typedef VEC(struct image_function) code_list;

/* The functions that have the first `length` bytes of `name` for a name, and their .cold parts. */
static void find_family(const struct draft *draft, const char *name, size_t length,
			code_list *parents, code_list *colds)
{
	const struct symbol *symbol = NULL;
	while ((symbol = image_next_relative(draft->image, name, symbol))) {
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
static void choose_parts(const struct draft *draft, code_list *out)
{
	struct image_function *code = &draft->result->subject.code;
	const size_t parent_length = symtab_cold_parent_length(code->name);
	AUTO_VEC code_list parents = { 0 };
	AUTO_VEC code_list colds = { 0 };
	if (*code->name && draft->object->kind != OBJECT_JIT && draft->disasm)
		find_family(draft, code->name, parent_length ?: strlen(code->name), &parents,
			    &colds);
	vec_for_each(parent, &parents) {
		if (parent_length && (parents.len == 1 || jumps_into(draft, parent, code))) {
			*code = *parent;
			break;
		}
	}
	vec_push(out, *code);
	if (symtab_cold_parent_length(code->name))
		return;
	vec_for_each(cold, &colds)
		if (parents.len <= 1 || jumps_into(draft, code, cold))
			vec_push(out, *cold);
}

static bool overlaps_a_part(const struct draft *draft, const struct image_function *code)
{
	vec_for_each(part, &draft->parts)
		if (code->start - part->code.start < part->code.size ||
		    part->code.start - code->start < code->size)
			return true;
	return false;
}

/* A file's code lacks some of the relocations that the running code had. */
static void note_missing_relocations(const struct draft *draft, struct part *part)
{
	const size_t size = part->bytes.len;
	AUTO_FREE uint8_t *bytes = xcalloc(2, size);
	uint8_t *unsure = bytes + size;
	image_read_original(draft->image, part->code.start, size, bytes, unsure);
	for (size_t i = 0; i < size; i++)
		if (unsure[i] == UNSURE_NOT_RELOCATED)
			part->flags[i] |= BYTE_NOT_RELOCATED;
	part->slide = image_kernel_slide(draft->image);
}

static bool add_part(struct draft *draft, const struct image_function *code)
{
	size_t room = MAX_CODE_SIZE;
	vec_for_each(part, &draft->parts)
		room -= part->bytes.len;
	if (!code->size || code->size > room || code->start + code->size < code->start ||
	    overlaps_a_part(draft, code))
		return false;
	struct part part = { .code = *code };
	const enum code_origin origin = image_read_code(draft->image, code, &part.bytes);
	if (origin == CODE_MISSING || !part.bytes.len) {
		buffer_deinit(&part.bytes);
		return false;
	}
	part.bytes.len = MIN(part.bytes.len, code->size);
	part.flags = xcalloc(part.bytes.len, sizeof(*part.flags));
	part.instruction_at = xcalloc(part.bytes.len, sizeof(*part.instruction_at));
	if (origin == CODE_FROM_FILE && object_kind_is_kernel(draft->object->kind))
		note_missing_relocations(draft, &part);
	draft->origin = MAX(draft->origin, origin);
	vec_push(&draft->parts, part);
	return true;
}

/* Ties the profile's functions to the parts, and flags the addresses at which it has samples. */
static void match_samples(struct draft *draft)
{
	const struct profile *profile = draft->profile;
	vec_resize(&draft->part_of_function, profile->functions.len);
	for (uint32_t i = 0; i < profile->functions.len; i++) {
		const struct profile_function *function = &profile->functions.data[i];
		const uint32_t part = draft_part_at(draft, function->start);
		draft->part_of_function.data[i] = NO_ID;
		if (part == NO_ID)
			continue;
		const struct subject sampled = subject_of_function(profile, i);
		const struct subject ours = { draft->result->subject.object,
					      draft->parts.data[part].code };
		if (subject_same_code(profile, &sampled, &ours))
			draft->part_of_function.data[i] = part;
	}
	vec_for_each(frame, &profile->frames) {
		const uint32_t index = draft->part_of_function.data[frame->function];
		if (index == NO_ID || frame->is_return)
			continue;
		struct part *part = &draft->parts.data[index];
		if (frame->addr - part->code.start < part->bytes.len)
			part->flags[frame->addr - part->code.start] |= BYTE_SAMPLED;
	}
}

/* Modules and BPF programs come and go, so what the code refers to depends on when it ran. */
static uint64_t time_of_a_sample(const struct draft *draft)
{
	const struct profile *profile = draft->profile;
	const size_t end = draft->input->first_sample + draft->input->sample_count;
	for (size_t i = draft->input->first_sample; i < end; i++) {
		const uint32_t frame = profile->stacks.data[profile->samples.stack[i]].frame;
		if (draft->part_of_function.data[profile->frames.data[frame].function] != NO_ID)
			return profile->samples.time_ns[i];
	}
	return MAX(draft->object->loaded_ns, draft->input->start_ns);
}

struct error *parts_load(struct draft *draft)
{
	struct annotation *result = draft->result;
	AUTO_VEC code_list codes = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };
	choose_parts(draft, &codes);
	subject_put_name(&text, draft->profile, &result->subject);
	result->name = draft_keep(draft, &text);

	if (result->subject.code.size > MAX_CODE_SIZE)
		return error_format("%s is too large to annotate: %s, and the limit is %s",
				    result->name, text_size(result->subject.code.size).text,
				    text_size(MAX_CODE_SIZE).text);
	if (!add_part(draft, &result->subject.code))
		return explain_missing(draft);
	if (!draft->disasm)
		return error_format("cannot annotate %s: no disassembler for the architecture '%s'",
				    result->name, arch_name(draft->object->arch));
	for (size_t i = 1; i < codes.len; i++)
		if (!add_part(draft, &codes.data[i]))
			vec_push(&result->notes, draft_format(draft, "the code of %s is missing",
							      codes.data[i].name));
	if (draft->origin == CODE_FROM_FILE && object_kind_is_kernel(draft->object->kind)) {
		buffer_put_text(&text, "this is the file's code, and the kernel's patches are not "
				       "shown: ");
		put_why_missing(&text, draft);
		vec_push(&result->notes, draft_keep(draft, &text));
	}
	match_samples(draft);
	draft->time_ns = time_of_a_sample(draft);
	return NULL;
}
