/* Turns a function's bytes into instructions, and names what they refer to. */
#include "report/annotate/annotator.h"
#include "report/annotate/pointers.h"
#include "report/symbols/demangle.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	MNEMONIC_WIDTH = 7
};

static void put_offset(struct buffer *out, uint64_t offset)
{
	if (offset)
		buffer_printf(out, "+0x%" PRIx64, offset);
}

/* Appends "name" or "name+0x10", or returns false. `ret` may be NULL; data has no object. */
static bool put_symbol(struct buffer *out, const struct annotator *annotator, uint64_t addr,
		       uint64_t time_ns, struct subject *ret)
{
	struct subject found = { .object = annotator->result->subject.object };
	const struct symbol *symbol = NULL;
	/* A runtime's functions are not where they were, and only the distance is true. */
	if (object_traits[annotator->object->kind].is_runtime) {
		const uint64_t start = annotator->result->subject.code.start;
		buffer_printf(out, "start%c0x%" PRIx64, addr - start < start - addr ? '+' : '-',
			      MIN(addr - start, start - addr));
		return true;
	}
	if (annotator->object->kind != OBJECT_JIT)
		symbol = catalog_find_target(annotator->catalog, found.object, addr, time_ns,
					     &found.object);
	if (symbol) {
		found.code =
			(struct image_function){ symbol->start, symbol->size, symbol->name, NO_ID };
	} else {
		found.object = annotator->result->subject.object;
		if (!image_find_function(annotator->image, addr, time_ns, &found.code))
			return false;
	}
	if (*found.code.name)
		demangle_put_short(out, found.code.name);
	else
		subject_put_name(out, annotator->profile, &found);
	put_offset(out, addr - found.code.start);
	if (ret && (!symbol || symbol->kind == SYMBOL_FUNCTION))
		*ret = found;
	return true;
}

void listing_put_text(struct buffer *out, const struct annotator *annotator,
		      const struct annotator_instruction *instruction, struct subject *ret_callee)
{
	buffer_put_text(out, instruction->line.text);
	if (instruction->target_kind == TARGET_CODE &&
	    !put_symbol(out, annotator, instruction->target, instruction->time_ns, ret_callee))
		buffer_printf(out, "0x%" PRIx64, instruction->target);
}

static bool is_address(const struct instruction_constant *constant)
{
	return constant->is_wide && pointers_may_be_address(constant->value);
}

static bool is_beside_its_array(const struct annotator *annotator,
				const struct instruction *instruction, uint64_t addr)
{
	const struct memory_operand *memory = &instruction->move.memory;
	if (!memory->size || memory->offset != addr ||
	    (memory->base == MOVE_NO_REGISTER && memory->index == MOVE_NO_REGISTER))
		return false;
	uint32_t image;
	const struct symbol *symbol =
		catalog_find_target(annotator->catalog, annotator->result->subject.object, addr,
				    annotator->time_ns, &image);
	return !symbol || !pointers_can_index(symbol, addr, MAX(memory->scale, memory->size));
}

/* Only in the kernel is a constant that equals an address sure to be one. */
static void put_comment(struct buffer *out, const struct annotator *annotator,
			const struct instruction *instruction)
{
	if (instruction->target_kind == TARGET_DATA &&
	    !put_symbol(out, annotator, instruction->target, annotator->time_ns, NULL))
		buffer_printf(out, "0x%" PRIx64, instruction->target);
	if (!object_kind_is_kernel(annotator->object->kind))
		return;
	for (size_t i = 0; i < instruction->constant_count && !out->len; i++)
		if (is_address(&instruction->constants[i]) &&
		    !is_beside_its_array(annotator, instruction, instruction->constants[i].value))
			put_symbol(out, annotator, instruction->constants[i].value,
				   annotator->time_ns, NULL);
}

/* The decoders give a kernel's address as a negative number. `slide` has been added to it since. */
static void spell_addresses(struct instruction *instruction, uint64_t slide)
{
	for (size_t i = 0; i < instruction->constant_count; i++) {
		const uint64_t value = instruction->constants[i].value;
		if (!is_address(&instruction->constants[i]))
			continue;
		AUTO_FREE char *digits = xasprintf("0x%" PRIx64, -(value - slide));
		char *at = strstr(instruction->operands, digits);
		char *sign = at ? memrchr(instruction->operands, '-',
					  (size_t)(at - instruction->operands))
				: NULL;
		if (!sign || at - sign > 2)
			continue;
		const bool is_sum = sign > instruction->operands && !strchr("$ ,:*[", sign[-1]);
		AUTO_FREE char *rest = xstrdup(at + strlen(digits));
		snprintf(sign,
			 sizeof(instruction->operands) - (size_t)(sign - instruction->operands),
			 "%s0x%" PRIx64 "%s",
			 at - sign == 2 ? "+ "
			 : is_sum	? "+"
					: "",
			 value, rest);
	}
}

static struct annotator_instruction *push_instruction(const struct annotator *annotator,
						      uint32_t part, const uint8_t *bytes,
						      uint8_t size, uint64_t addr,
						      annotator_instructions *out)
{
	vec_push(out,
		 (struct annotator_instruction){
			 .line = { .kind = LINE_INSTRUCTION,
				   .comment = "",
				   .addr = addr,
				   .offset = (uint32_t)(addr -
							annotator->parts.data[part].code.start),
				   .target_line = NO_ID,
				   .callee = NO_ID,
				   .size = size },
			 .part = part,
			 .time_ns = annotator->time_ns,
			 .site = NO_ID });
	struct annotator_instruction *pushed = &out->data[out->len - 1];
	memcpy(pushed->line.bytes, bytes, size);
	return pushed;
}

/* Makes the addresses in code from a file those of the running kernel. False if it cannot. */
static bool relocate(const struct part *part, uint64_t addr, struct instruction *instruction)
{
	for (size_t i = 0; i < instruction->size; i++)
		if (part->flags[addr - part->code.start + i] & BYTE_NOT_RELOCATED)
			return false;
	for (size_t i = 0; i < instruction->constant_count; i++)
		if (is_address(&instruction->constants[i]))
			instruction->constants[i].value += part->slide;
	/* Per-CPU variables have offsets for addresses, and these do not move with the code. */
	if (instruction->target_kind == TARGET_DATA && !((instruction->target - part->slide) >> 63))
		instruction->target -= part->slide;
	return true;
}

/* A direct target is left off the text, until it is known whether it has a label. */
void listing_decode_one(struct annotator *annotator, uint32_t part, const uint8_t *bytes,
			size_t size, uint64_t addr, annotator_instructions *out)
{
	struct instruction decoded;
	disasm_decode(annotator->disasm, bytes, size, addr, &decoded);
	const bool is_relocated = relocate(&annotator->parts.data[part], addr, &decoded);
	struct annotator_instruction *it =
		push_instruction(annotator, part, bytes, decoded.size, addr, out);
	if (is_relocated && object_kind_is_kernel(annotator->object->kind))
		spell_addresses(&decoded, annotator->parts.data[part].slide);
	it->line.flow = decoded.flow;
	it->line.is_filler = !decoded.known ? !bytes[0]
					    : strstr(decoded.mnemonic, "nop") ||
						      strcmp(decoded.mnemonic, "int3") == 0 ||
						      strcmp(decoded.mnemonic, "udf") == 0;
	it->target_kind = is_relocated ? decoded.target_kind : TARGET_NONE;
	it->target = decoded.target;

	AUTO_BUFFER struct buffer text = { 0 };
	const bool direct = decoded.target_kind == TARGET_CODE;
	if (*decoded.operands || direct)
		buffer_printf(&text, "%-*s %s%s", MNEMONIC_WIDTH, decoded.mnemonic,
			      decoded.operands, *decoded.operands && direct ? ", " : "");
	else
		buffer_put_text(&text, decoded.mnemonic);
	buffer_put_text(&text, direct && !is_relocated ? "?" : "");
	it->line.text = annotator_keep(annotator, &text);
	if (is_relocated)
		put_comment(&text, annotator, &decoded);
	else
		buffer_put_text(&text, "not relocated");
	it->line.comment = annotator_keep(annotator, &text);
}

static void push_bytes(struct annotator *annotator, uint32_t index, size_t at, uint8_t size)
{
	const struct part *part = &annotator->parts.data[index];
	const uint8_t *bytes = part->bytes.data + at;
	AUTO_BUFFER struct buffer text = { 0 };
	buffer_printf(&text, "%-*s", MNEMONIC_WIDTH, ".byte");
	for (size_t i = 0; i < size; i++)
		buffer_printf(&text, "%s 0x%02x", i ? "," : "", bytes[i]);
	push_instruction(annotator, index, bytes, size, part->code.start + at,
			 &annotator->instructions)
		->line.text = annotator_keep(annotator, &text);
}

static void decode_part(struct annotator *annotator, uint32_t index)
{
	const struct part *part = &annotator->parts.data[index];
	annotator_instructions *out = &annotator->instructions;
	for (size_t at = 0; at < part->bytes.len;) {
		listing_decode_one(annotator, index, part->bytes.data + at, part->bytes.len - at,
				   part->code.start + at, out);
		/* A sample inside poked bytes may be of another form, with other boundaries. */
		const uint8_t decoded_size = out->data[out->len - 1].line.size;
		uint8_t size = 1;
		while (size < decoded_size && part->flags[at + size] != BYTE_SAMPLED)
			size++;
		if (size < decoded_size) {
			out->len--;
			push_bytes(annotator, index, at, size);
		}
		while (size--)
			part->instruction_at[at++] = (uint32_t)out->len - 1;
	}
}

static void add_name(void *context, uint64_t addr, const char *text, bool is_variable)
{
	struct annotator *annotator = context;
	struct annotation_line *line =
		&annotator->instructions.data[annotator_instruction_at(annotator, addr, 0)].line;
	if (line->addr != addr)
		return;
	const bool keeps_other = !is_variable && *line->comment;
	line->comment = annotator_format(annotator, "%s%s%s", text, keeps_other ? ", " : "",
					 keeps_other ? line->comment : "");
}

/* Not in a file's code, whose addresses are not those that ran. */
static void name_accesses(struct annotator *annotator)
{
	const enum object_kind kind = annotator->object->kind;
	if ((kind != OBJECT_KERNEL && kind != OBJECT_MODULE) || annotator->origin != CODE_RECORDED)
		return;
	AUTO_VEC VEC(struct code_part) parts = { 0 };
	vec_for_each(part, &annotator->parts)
		vec_push(&parts,
			 (struct code_part){ part->code.start, part->bytes.data, part->bytes.len });
	pointers_follow(&(struct pointer_search){
		annotator->catalog, annotator->result->subject.object, annotator->object->input,
		annotator->object->arch, annotator->disasm, annotator->time_ns, parts.data,
		parts.len, add_name, .context = annotator });
}

void listing_decode(struct annotator *annotator)
{
	for (uint32_t i = 0; i < annotator->parts.len; i++)
		decode_part(annotator, i);
	name_accesses(annotator);
}
