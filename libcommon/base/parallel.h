/*
 * Work that is shared among the CPUs that the process may use. Which thread does which piece is
 * left to chance, so each piece writes only what is its own, and results never depend on their
 * number.
 */
#pragma once

#include "libcommon/base/compiler.h"

typedef void parallel_piece(void *context, size_t index);

/* Calls `piece` with each index below `count`, and returns once all have ended. */
void parallel_for(size_t count, parallel_piece *piece, void *context);
/* The most threads that it uses. */
size_t parallel_width(void);
