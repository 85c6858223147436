/*
 * The commands that are about the fields of samples, and what becomes of the fields in use when the
 * event changes. Sort keys, expressions and a weight that the event lacks are set aside, not lost:
 * they hold again for an event that has them.
 */
#pragma once

#include "report/tui/view.h"

/* Does nothing for other commands. */
void field_commands_perform(struct browser *browser, struct command command);
/* Adds what can be done with fields to the open menu of actions. */
void field_commands_add_actions(struct browser *browser, const struct focus *focus);
/* Adds an item to the open menu for each field that rows can be sorted by. */
void field_commands_add_sorts(struct browser *browser);
/*
 * Sets the options' keys and measures to what the event has of those that were chosen, and tells
 * the user of the rest. Returns the zooms' filter, cut down likewise. The caller deinits it.
 */
struct filter field_commands_suit_event(struct browser *browser);
/* Likewise the zooms' filter for the event of waits, each of which weighs its length. */
struct filter field_commands_suit_waits(struct browser *browser);
