/* Files from the servers in DEBUGINFOD_URLS. Without that variable, the library is not even loaded.
 */
#pragma once

#include "report/symbols/image_state.h"

enum debuginfod_kind {
	DEBUGINFOD_DEBUG_FILE,
	DEBUGINFOD_BINARY,
	DEBUGINFOD_SOURCE,
};

/*
 * The path of the file in the client's cache, which the caller frees, or NULL. Once the servers
 * have failed to answer, it warns and asks no more. `source_path` is for DEBUGINFOD_SOURCE.
 */
char *debuginfod_fetch(struct image *image, const struct build_id *id, enum debuginfod_kind kind,
		       const char *source_path);
/* Accepts NULL. */
void debuginfod_destroy(struct debuginfod *debuginfod);
