/* Fits names into few columns, giving up first what tells least. */
#pragma once

#include "report/tui/canvas.h"

/*
 * Writes the name in at most `width` columns. It loses template arguments from the inside out,
 * then leading scopes or folders, then its middle.
 */
void pen_name(struct pen *pen, enum style style, const char *name, int width);
