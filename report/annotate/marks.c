/* Holds the code that ran against another version of it: the file's, or that at the end. */
#include "report/annotate/annotator.h"

enum {
	MAX_INSTRUCTIONS_QUOTED = 6
};

static const char *const patch_names[] = {
	[PATCH_UNKNOWN] = "patched",
	[PATCH_ALTERNATIVE] = "alternative",
	[PATCH_STATIC_KEY] = "static key",
	[PATCH_STATIC_CALL] = "static call",
	[PATCH_RETURN_THUNK] = "return thunk",
	[PATCH_RETPOLINE] = "retpoline",
	[PATCH_CALL_THUNK] = "call thunk",
	[PATCH_ENDBR] = "sealed endbr",
	[PATCH_FTRACE] = "ftrace",
	[PATCH_SMP_LOCK] = "SMP lock",
	[PATCH_PARAVIRT] = "paravirt",
	[PATCH_RUNTIME_CONSTANT] = "runtime constant",
};

/* Another version of one part. */
struct version {
	uint32_t part;
	bool is_file;
	struct buffer bytes;
	uint8_t *unsure;		     /* one for each byte */
	annotator_instructions instructions; /* decoded on first need */
};

static void version_deinit(struct version *version)
{
	buffer_deinit(&version->bytes);
	free(version->unsure);
	vec_deinit(&version->instructions);
}

static struct version version_of(const struct annotator *annotator, uint32_t part, bool is_file)
{
	const struct buffer *bytes = &annotator->parts.data[part].bytes;
	struct version version = { .part = part, .is_file = is_file };
	version.unsure = xcalloc(bytes->len, 1);
	memcpy(buffer_extend(&version.bytes, bytes->len), bytes->data, bytes->len);
	return version;
}

static bool differs(const struct version *version, const struct annotator_instruction *it)
{
	if (it->part != version->part || (!version->is_file && it->site != NO_ID))
		return false;
	for (size_t i = 0, at = it->line.offset; i < it->line.size; i++, at++)
		if (it->line.bytes[i] != version->bytes.data[at] && !version->unsure[at])
			return true;
	return false;
}

static void put_instruction(struct buffer *out, const struct annotator *annotator,
			    const struct version *version, const struct annotator_instruction *it)
{
	const bool unsure =
		memchr(version->unsure + it->line.offset, UNSURE_NOT_RELOCATED, it->line.size);
	AUTO_BUFFER struct buffer text = { 0 };
	if (unsure && it->target_kind == TARGET_CODE)
		buffer_printf(&text, "%s?", it->line.text);
	else
		listing_put_text(&text, annotator, it, NULL);
	for (size_t i = 0; i < text.len; i++)
		if (text.data[i] != ' ' || !i || text.data[i - 1] != ' ')
			buffer_put_u8(out, text.data[i]);
	if (unsure && it->target_kind != TARGET_CODE)
		buffer_put_text(out, " (not relocated)");
	else if (*it->line.comment)
		buffer_printf(out, " <%s>", it->line.comment);
}

/* The index of the version's instruction that covers the offset. */
static size_t instruction_at(struct annotator *annotator, struct version *version, uint32_t offset)
{
	annotator_instructions *all = &version->instructions;
	const uint64_t start = annotator->parts.data[version->part].code.start;
	for (size_t at = all->len ? version->bytes.len : 0; at < version->bytes.len;) {
		listing_decode_one(annotator, version->part, version->bytes.data + at,
				   version->bytes.len - at, start + at, all);
		at += all->data[all->len - 1].line.size;
	}
	return vec_upper_bound(all, line.offset, offset) - 1;
}

/* Appends the version's instructions that overlap [from, to), which are offsets. */
static void put_range(struct buffer *out, struct annotator *annotator, struct version *version,
		      uint32_t from, uint32_t to)
{
	const annotator_instructions *all = &version->instructions;
	size_t i = instruction_at(annotator, version, from);
	for (size_t quoted = 0; i < all->len && all->data[i].line.offset < to; quoted++) {
		const struct annotator_instruction *it = &all->data[i];
		buffer_put_text(out, quoted ? "; " : "");
		if (quoted == MAX_INSTRUCTIONS_QUOTED) {
			buffer_put_text(out, "...");
			return;
		}
		put_instruction(out, annotator, version, it);
		size_t repeats = 1;
		while (++i < all->len && all->data[i].line.offset < to && !it->target_kind &&
		       strcmp(all->data[i].line.text, it->line.text) == 0)
			repeats++;
		if (repeats > 1)
			buffer_printf(out, " (%zu times)", repeats);
	}
}

static enum patch_kind kind_of(const struct annotator *annotator, const struct version *version,
			       const struct annotator_instruction *it)
{
	const enum patch_kind kind =
		version->is_file ? image_patch_kind(annotator->image, it->line.addr, it->line.size)
				 : PATCH_UNKNOWN;
	return kind < ARRAY_SIZE(patch_names) ? kind : PATCH_UNKNOWN;
}

/* What replaces a part of an instruction is new, even where its bytes happen to be the same. */
static bool is_replacement(struct annotator *annotator, struct version *version,
			   const struct annotator_instruction *it)
{
	if (differs(version, it))
		return true;
	if (it->part != version->part)
		return false;
	const size_t covering = instruction_at(annotator, version, it->line.offset);
	return version->instructions.data[covering].line.offset != it->line.offset;
}

/* One past the instructions from `first` on that belong to the same patch. */
static size_t end_of_patch(struct annotator *annotator, struct version *version, size_t first,
			   enum patch_kind kind)
{
	const struct annotator_instruction *all = annotator->instructions.data;
	size_t end = first + 1;
	for (; end < annotator->instructions.len && is_replacement(annotator, version, &all[end]);
	     end++) {
		const enum patch_kind next = kind_of(annotator, version, &all[end]);
		if (all[end].site != all[first].site || all[end].form != all[first].form ||
		    (next != kind && next != PATCH_UNKNOWN))
			break;
	}
	return end;
}

static void mark_differences(struct annotator *annotator, struct version *version)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct annotator_instruction *all = annotator->instructions.data;
	for (size_t i = 0; i < annotator->instructions.len;) {
		if (!differs(version, &all[i])) {
			i++;
			continue;
		}
		const enum patch_kind kind = kind_of(annotator, version, &all[i]);
		const size_t end = end_of_patch(annotator, version, i, kind);
		struct annotator_instruction *last = &all[end - 1];
		if (last->remark)
			buffer_printf(&text, "%s; ", last->remark);
		if (version->is_file)
			buffer_printf(&text, "%s; the file has: ", patch_names[kind]);
		else
			buffer_put_text(&text, "changed at an unknown time to: ");
		put_range(&text, annotator, version, all[i].line.offset,
			  last->line.offset + last->line.size);
		last->remark = annotator_keep(annotator, &text);
		while (i < end)
			all[i++].line.patched = true;
	}
}

static void mark_against_file(struct annotator *annotator, uint32_t part)
{
	CLEANUP(version_deinit) struct version file = version_of(annotator, part, true);
	if (image_read_original(annotator->image, annotator->parts.data[part].code.start,
				file.bytes.len, file.bytes.data, file.unsure))
		mark_differences(annotator, &file);
}

static bool mark_untimed_changes(struct annotator *annotator, uint32_t part)
{
	CLEANUP(version_deinit) struct version end = version_of(annotator, part, false);
	size_t count;
	const struct text_poke *pokes = image_pokes(annotator->image, &count);
	bool changed = false;
	for (size_t i = 0; i < count; i++)
		changed |=
			pokes[i].time_unknown && pokes_apply(&pokes[i], pokes[i].new_bytes,
							     annotator->parts.data[part].code.start,
							     end.bytes.len, end.bytes.data);
	if (changed)
		mark_differences(annotator, &end);
	return changed;
}

void marks_add(struct annotator *annotator)
{
	const enum object_kind kind = annotator->object->kind;
	if (!object_kind_is_kernel(kind))
		return;
	bool changed = false;
	for (uint32_t part = 0; part < annotator->parts.len; part++) {
		if (kind == OBJECT_KERNEL || kind == OBJECT_MODULE)
			mark_against_file(annotator, part);
		changed |= mark_untimed_changes(annotator, part);
	}
	if (changed)
		vec_push(&annotator->result->notes,
			 "the code changed during the recording, and the kernel did not say when: "
			 "a marked instruction's samples may be of either form");
}
