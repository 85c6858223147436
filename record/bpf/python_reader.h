/*
 * Reads CPython's frames and code objects from a process's memory. The BPF program does that at
 * each sample, and the worker for a thread that sleeps or a code object that it has missed. Both
 * compile this file, so it keeps to what the kernel's verifier accepts. Whoever includes it defines
 * python_read() and PYTHON_FUNCTION.
 *
 * A code object's address is used again once it is freed, often along with those of its strings. So
 * each frame comes with a *print*: a hash of the object's name, file and table of lines.
 */
#pragma once

#include "record/bpf/python_layout.h"

/* False unless all of it could be read. */
PYTHON_FUNCTION bool python_read(struct python_walk *walk, void *out, uint32_t size, uint64_t addr);

enum {
	/* Alike in all versions. */
	PYTHON_OBJECT_TYPE = 8,
	PYTHON_OBJECT_LENGTH = 16,
	PYTHON_TYPE_SIZES = 32,
	PYTHON_TEXT_STATE = 32,
	PYTHON_BYTES_DATA = 32,
	PYTHON_TEXT_IS_COMPACT = 1 << 5,
	PYTHON_TEXT_IS_ASCII = 1 << 6,
	/* Of a code object, as much as holds the members that are read. */
	PYTHON_CODE_SIZE = 144,
	PYTHON_WHOLE_CODE_SIZE = 176, /* where its instructions lie elsewhere */
	PYTHON_HASHED_WORDS = 8,
};

/* Where a string or a bytes object has its contents. */
struct python_span {
	uint64_t addr;
	uint64_t size;
	uint32_t width; /* of a character */
};

/* 0 if it cannot be read. */
PYTHON_FUNCTION uint64_t python_word(struct python_walk *walk, uint64_t addr)
{
	uint64_t word = 0;
	return python_read(walk, &word, sizeof(word), addr) ? word : 0;
}

/* What starts at that offset in the object last read, up to the end of its word. */
PYTHON_FUNCTION uint64_t python_member(const struct python_walk *walk, uint8_t offset)
{
	return walk->object[offset / 8] >> offset % 8 * 8;
}

PYTHON_FUNCTION bool python_find_span(struct python_walk *walk, uint64_t addr, bool is_text,
				      struct python_span *ret)
{
	uint64_t words[3] = { 0 };
	if (!python_read(walk, words, is_text ? 20 : 8, addr + PYTHON_OBJECT_LENGTH))
		return false;
	const uint64_t state = words[(PYTHON_TEXT_STATE - PYTHON_OBJECT_LENGTH) / 8];
	ret->width = is_text ? state >> 2 & 7 : 1;
	ret->size = words[0] * ret->width;
	ret->addr = addr + (!is_text			   ? PYTHON_BYTES_DATA
			    : state & PYTHON_TEXT_IS_ASCII ? walk->layout.ascii_data
							   : walk->layout.text_data);
	return !is_text || state & PYTHON_TEXT_IS_COMPACT;
}

PYTHON_FUNCTION uint64_t python_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
	return hash ^ hash >> 32;
}

/* Adds the length and the end, in which names and paths differ most. */
PYTHON_FUNCTION bool python_hash(struct python_walk *walk, uint8_t member, bool is_text,
				 uint64_t *hash)
{
	struct python_span span;
	uint64_t words[PYTHON_HASHED_WORDS] = { 0 };
	if (!python_find_span(walk, python_member(walk, member), is_text, &span))
		return false;
	uint64_t size = span.size;
	PYTHON_LIMIT(size, sizeof(words));
	if (!python_read(walk, words, (uint32_t)size, span.addr + span.size - size))
		return false;
	*hash = python_mix(*hash, span.size);
	for (int i = 0; i < PYTHON_HASHED_WORDS; i++)
		*hash = python_mix(*hash, words[i]);
	return true;
}

PYTHON_FUNCTION bool python_load_code(struct python_walk *walk, uint64_t addr)
{
	if (!python_read(walk, walk->object, PYTHON_CODE_SIZE, addr))
		return false;
	const uint64_t type = python_member(walk, PYTHON_OBJECT_TYPE);
	if (type && type == walk->code_type)
		return true;
	/* By the sizes of an object and its items. After a fork, the page of the name is not
	 * present. */
	uint64_t sizes[2] = { 0 };
	const uint8_t instructions = walk->layout.code_instructions;
	if (!python_read(walk, sizes, sizeof(sizes), type + PYTHON_TYPE_SIZES) ||
	    sizes[0] != (uint64_t)(instructions ?: PYTHON_WHOLE_CODE_SIZE) ||
	    sizes[1] != (instructions ? 2U : 0U))
		return false;
	walk->code_type = type;
	return true;
}

/* These three are of the code object last loaded. This print rests on its own members alone. */
PYTHON_FUNCTION uint32_t python_rough_print(const struct python_walk *walk)
{
	const struct python_layout *layout = &walk->layout;
	uint64_t hash = python_mix(0, (uint32_t)python_member(walk, layout->code_first_line));
	hash = python_mix(hash, python_member(walk, layout->code_name));
	hash = python_mix(hash, python_member(walk, layout->code_file));
	hash = python_mix(hash, python_member(walk, layout->code_lines));
	return ((uint32_t)hash | 2) & ~(uint32_t)PYTHON_PRINT_IS_WHOLE;
}

/* The rough one if a string's page is not present, as those of frozen modules may never be. */
PYTHON_FUNCTION uint32_t python_print(struct python_walk *walk)
{
	const uint32_t rough = python_rough_print(walk);
	uint64_t hash = rough;
	return python_hash(walk, walk->layout.code_name, true, &hash) &&
			       python_hash(walk, walk->layout.code_file, true, &hash) &&
			       python_hash(walk, walk->layout.code_lines, false, &hash)
		       ? (uint32_t)hash | PYTHON_PRINT_IS_WHOLE
		       : rough;
}

PYTHON_FUNCTION bool python_copy_code(struct python_walk *walk, struct python_code *ret)
{
	const struct python_layout *layout = &walk->layout;
	struct python_span name, file, lines;
	if (!python_find_span(walk, python_member(walk, layout->code_name), true, &name) ||
	    !python_find_span(walk, python_member(walk, layout->code_file), true, &file) ||
	    !python_find_span(walk, python_member(walk, layout->code_lines), false, &lines))
		return false;
	const uint64_t file_end = file.addr + file.size;
	PYTHON_LIMIT(name.size, PYTHON_MAX_NAME);
	PYTHON_LIMIT(file.size, PYTHON_MAX_FILE);
	PYTHON_LIMIT(lines.size, PYTHON_MAX_LINES);
	ret->first_line = (uint32_t)python_member(walk, layout->code_first_line);
	ret->name_size = (uint16_t)name.size;
	ret->file_size = (uint16_t)file.size;
	ret->lines_size = (uint16_t)lines.size;
	ret->name_width = (uint8_t)name.width;
	ret->file_width = (uint8_t)file.width;
	return python_read(walk, ret->bytes, (uint32_t)name.size, name.addr) &&
	       python_read(walk, ret->bytes + name.size, (uint32_t)file.size,
			   file_end - file.size) &&
	       python_read(walk, ret->bytes + name.size + file.size, (uint32_t)lines.size,
			   lines.addr);
}

/* Set walk->layout first. */
PYTHON_FUNCTION void python_start(struct python_walk *walk, uint64_t thread_state)
{
	const struct python_layout *layout = &walk->layout;
	walk->frame = thread_state ? python_word(walk, thread_state + layout->thread_frame) : 0;
	walk->c_frame = 0;
	if (layout->has_c_frames && walk->frame) {
		walk->c_frame = walk->frame;
		walk->frame = python_word(walk, walk->c_frame + layout->c_frame_current);
	}
	walk->code_type = 0;
	walk->number++;
	walk->count = 0;
	walk->header = (struct extra_header){ EXTRA_PYTHON_FRAMES, 0, PYTHON_END_DEPTH, 0 };
}

PYTHON_FUNCTION void python_add(struct python_walk *walk, struct python_entry entry)
{
	uint64_t index = walk->count;
	PYTHON_LIMIT(index, PYTHON_MAX_ENTRIES - 1);
	walk->entries[index] = entry;
	walk->count = (uint32_t)index + 1;
	walk->header.size = (uint16_t)(walk->count * sizeof(entry));
}

PYTHON_FUNCTION bool python_stop(struct python_walk *walk, enum python_end end)
{
	walk->header.detail = end;
	return false;
}

/* Adds the next frame's entries, which are at most two. False at the end. */
PYTHON_FUNCTION bool python_step(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->layout;
	const uint64_t frame = walk->frame;
	walk->new_code = 0;
	if (!frame)
		return python_stop(walk, PYTHON_END_ROOT);
	if (!python_read(walk, walk->object, layout->frame_size, frame))
		return python_stop(walk, PYTHON_END_BROKEN);
	walk->frame = python_member(walk, layout->frame_previous);
	const uint8_t flag = (uint8_t)python_member(walk, layout->frame_flag);
	if (layout->runs == PYTHON_RUNS_TO_ENTRY_FRAME && flag >= PYTHON_OWNED_BY_EVALUATOR) {
		python_add(walk, (struct python_entry){ frame, 0, 0 });
		return true;
	}
	/* From 3.14, the low bits are a tag. */
	const uint64_t code = python_member(walk, layout->frame_code) & ~(uint64_t)7;
	uint64_t position = python_member(walk, layout->frame_instruction);
	if (layout->code_instructions)
		position -= code + layout->code_instructions;
	struct python_met *met = &walk->met[python_mix(0, code) % PYTHON_MET_CODES];
	if (!code || code != met->addr || met->walk != walk->number) {
		if (!python_load_code(walk, code))
			return python_stop(walk, PYTHON_END_BROKEN);
		walk->new_code = code;
		walk->new_print = python_print(walk);
		*met = (struct python_met){ code, walk->new_print, walk->number };
	}
	python_add(walk, (struct python_entry){ code, met->print, (int32_t)position });
	if (layout->runs == PYTHON_RUNS_TO_FLAG && flag) {
		python_add(walk, (struct python_entry){ walk->c_frame, 0, 0 });
		walk->c_frame = python_word(walk, walk->c_frame + layout->c_frame_previous);
	}
	return true;
}
