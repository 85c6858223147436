/*
 * The files that recordings go to. The broker names, opens and writes them, and the worker only
 * supplies the bytes: it can fill the file of -o once, and one more for each SIGUSR2.
 */
#pragma once

#include "record/broker/channel.h"
#include "record/broker/output_file.h"
#include "record/broker/protocol.h"
#include "record/settings.h"

/* All zeros may be passed to outputs_deinit(). For the broker's main thread. */
struct outputs {
	const struct settings *settings;
	struct output {
		struct output_file file; /* its path is NULL while it is closed */
		uint64_t openings_left;
		bool is_committed;
	} slots[OUTPUT_SLOT_COUNT];
};

/* Tries the path of -o, so that a bad one fails early. */
MUST_USE struct error *outputs_init(struct outputs *outputs, const struct settings *settings);
void outputs_deinit(struct outputs *outputs);

void outputs_allow_dump(struct outputs *outputs);
/* Answers a REQUEST_OUTPUT_*. Returns 0 or an errno. */
int outputs_answer(struct outputs *outputs, const struct message *request, struct message *reply);
/* The path of a recording that has been begun and not finished, or NULL. */
const char *outputs_unfinished_path(const struct outputs *outputs);
