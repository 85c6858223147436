/* What krec tells its user on stderr: the set-up and the closing summary. */
#pragma once

#include "record/worker.h"

void summary_print_setup(const struct worker *worker);
/* Prints the notes from *said on, and advances it. */
void summary_print_notes(const struct notes *notes, size_t *said);
/* The notes go between the recording's totals and what it discloses. */
void summary_print(const struct worker *worker, const struct recording *recording, size_t *said);
