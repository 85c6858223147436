/* Command lines, parsed and explained from one table. */
#pragma once

#include "libcommon/base/error.h"

#include <stdio.h>

struct option_spec {
	int id;		      /* the caller's; a row with neither name is a heading in the help */
	char letter;	      /* or 0 */
	const char *name;     /* without the dashes, or NULL */
	const char *argument; /* its name in the help, or NULL; "[NAME]" is optional */
	const char *help;     /* NULL hides an alias */
};

/* The IDs passed for a word that is not an option, and for each word after "--". */
enum {
	OPTION_OPERAND = -1
};

struct option_parser {
	const struct option_spec *specs;
	size_t count;
	/* Names, each between spaces, that keep the abbreviations which later options share. */
	const char *elders;
	/* Stop at the first operand, rather than passing it to `apply`. */
	bool stop_at_operand;
	/* Whether the word after an option with an optional argument is that argument. May be NULL.
	 */
	bool (*takes_next_word)(int id, const char *word);
	/* `value` is borrowed from argv, and NULL if there is none. Errors get the option's name.
	 */
	struct error *(*apply)(void *context, int id, const char *value);
	void *context;
};

/*
 * Takes -abc, -ovalue, -o value, --name=value, --name value and unambiguous prefixes of names.
 * An unknown option's error suggests the nearest. *ret_next is the first index not consumed.
 */
MUST_USE struct error *options_parse(const struct option_parser *parser, int argc, char **argv,
				     int *ret_next);
void options_print_help(FILE *out, const struct option_spec *specs, size_t count);

/* These two read a value. `choices` ends with NULL. */
MUST_USE struct error *options_choose(const char *word, const char *const *choices, uint32_t *ret);
MUST_USE struct error *options_parse_percent(const char *text, double *ret);
