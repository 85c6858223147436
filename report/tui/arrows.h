/* The arrows from jumps to their targets, in the margin of an annotation. */
#pragma once

#include "report/annotate/annotation.h"
#include "report/tui/canvas.h"

struct arrow {
	uint32_t from; /* lines */
	uint32_t to;
	int lane; /* 0 is next to the code; -1 if it shows only when the cursor is on it */
};

struct arrows {
	VEC(struct arrow) all;
	int width; /* of the margin */
};

/* Short jumps get the inner lanes. The outermost is kept for the cursor's jump. */
void arrows_init(struct arrows *arrows, const struct annotation *annotation);
/* Draws the margin from column x, with line `top` in the canvas's first row. */
void arrows_draw(const struct arrows *arrows, struct canvas *canvas, int x, size_t top,
		 size_t cursor);
void arrows_deinit(struct arrows *arrows);
