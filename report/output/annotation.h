/* --annotate as text. */
#pragma once

#include "report/output/output.h"

/* Writes each function that the name stands for. The error says why not even the first can be. */
MUST_USE struct error *annotation_text_write(struct output *output, const char *name,
					     bool show_bytes);
