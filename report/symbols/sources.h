/* The text of source files: what a packed recording carries, and what may be read here. */
#pragma once

#include "report/symbols/image_state.h"

struct sources *sources_create(void);
void sources_destroy(struct sources *sources);

/* Drops "." and doubled slashes, and cancels "folder/..". In place. */
void sources_tidy_path(char *path);
