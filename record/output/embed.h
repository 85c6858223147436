/* Puts into one recording the objects that its samples touch, with their names and their code. */
#pragma once

#include "format/writer.h"
#include "record/code/kernel_objects.h"

/* Borrowed until embed_destroy(). */
struct embed_options {
	struct writer *writer;
	const struct objects *objects;
	const struct kernel *kernel;
	const struct capture_settings *settings;
	struct notes *notes;
	bool is_raw; /* krep will unwind, so any part of any mapped binary may be needed */
	bool has_stacks;
	bool lists_kernel; /* all of its functions are named, and not just those that are met */
	const u64_vec *breakpoints; /* a variable there is named, for --redact kaslr */
};

struct embed;

struct embed *embed_create(const struct embed_options *options);
void embed_destroy(struct embed *embed);

/* The object's ID in the recording, defined on first need. A collected one is unknown. */
uint32_t embed_object(struct embed *embed, uint32_t serial);
/* Likewise, but NO_ID unless it is defined. */
uint32_t embed_find_object(const struct embed *embed, uint32_t serial);
/* Asks for what the frame needs, at the next flush. Its object is an ID in the recording. */
void embed_frame(struct embed *embed, const struct raw_frame *frame);
void embed_poke(struct embed *embed, uint32_t serial, const struct text_poke *poke);
/* Hands the writer all that was asked for. With is_last, it also notes what is still missing. */
void embed_flush(struct embed *embed, bool is_last);
/* Before an object is collected: flushes it for the last time, and then forgets its ID. */
void embed_close(struct embed *embed, uint32_t serial);
void embed_forget(struct embed *embed, uint32_t serial);

/* A guess at the bytes of names that the next flush adds. */
uint64_t embed_bytes_pending(const struct embed *embed);
/* Bytes of user code stored, before compression. */
uint64_t embed_user_code_size(const struct embed *embed);
