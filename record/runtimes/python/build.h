/* What one binary of CPython is: its version, and where its evaluator lies. */
#pragma once

#include "record/bpf/python_layout.h"
#include "record/code/objects.h"

#define PYTHON_EVALUATOR "_PyEval_EvalFrameDefault"

struct python_build {
	uint32_t serial; /* of its object */
	const struct python_layout *layout;
	/* In file offsets: the evaluator, its cold part, and its handlers if they are functions. */
	VEC(struct python_range {
		uint64_t start;
		uint64_t end;
		bool is_handler;
	}) ranges;
};

enum python_role {
	PYTHON_FOREIGN,
	PYTHON_HELPER, /* any other function of the binary */
	PYTHON_HANDLER,
	PYTHON_EVALUATOR_FRAME,
};

/* Returns NULL, or what the binary is that krec does not support. Call deinit either way. */
const char *python_build_init(struct python_build *build, struct object *object);
void python_build_deinit(struct python_build *build);
enum python_role python_build_role(const struct python_build *build, const struct raw_frame *frame);
