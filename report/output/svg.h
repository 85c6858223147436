/* The flame graph as an svg element, with its style and script. Its root is at the top. */
#pragma once

#include "report/output/output.h"

/* For a page that says itself what the profile is. */
void svg_write_bare(struct output *output);
