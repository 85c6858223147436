/* krec --list. */
#pragma once

#include "record/events/spec.h"

#include <stdio.h>

/* Prints this machine's events; with a word, only those whose name or kind holds it. */
void event_list_print(FILE *out, const struct event_dirs *dirs, const char *word);
