/*
 * Work that is shared among the CPUs that the process may use. Which thread does which piece is
 * left to chance, so each piece writes only what is its own, and results never depend on their
 * number.
 */
#pragma once

#include "libcommon/base/compiler.h"

#include <pthread.h>

typedef void parallel_piece(void *context, size_t index);

/* Calls `piece` with each index below `count`, and returns once all have ended. */
void parallel_for(size_t count, parallel_piece *piece, void *context);
/* The most threads that it uses. */
size_t parallel_width(void);

/* One piece, with index 0, that runs beside its caller. It must not move until it is finished. */
struct parallel_task {
	parallel_piece *piece;
	void *context;
	pthread_t thread;
	bool has_thread;
};

/* Without a second CPU, this returns only once the piece has ended. */
void parallel_start(struct parallel_task *task, parallel_piece *piece, void *context);
/* Waits for the end. It does nothing the second time, or for a task of all zeros. */
void parallel_finish(struct parallel_task *task);
