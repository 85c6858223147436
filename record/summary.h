/* What krec tells its user on stderr: the set-up, the status line and the closing summary. */
#pragma once

#include "record/session.h"

void summary_print_setup(const struct session *session);
void summary_show_status(const struct session *session, struct progress *progress);
/* Prints the notes from *said on, and advances it. */
void summary_print_notes(const struct notes *notes, size_t *said);
/* The notes go between the recording's totals and what it discloses. */
void summary_print(const struct session *session, const struct recording *recording, size_t *said);
