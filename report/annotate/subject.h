/* The functions that can be annotated, and how a name or an address leads to one. */
#pragma once

#include "report/model/selection.h"
#include "report/symbols/catalog.h"

/* One body of code. It need not have samples. */
struct subject {
	uint32_t object; /* NO_ID for none */
	struct image_function code;
	uint64_t asked_addr; /* an instruction that the user has named, or 0 */
};

typedef VEC(struct subject) subject_list;

/* A function of the profile, as it is. */
struct subject subject_of_function(const struct profile *profile, uint32_t function);
/* Of the functions that share this one's row, the one with most of the selection's samples. */
struct subject subject_of_row(const struct selection *selection, uint32_t function);
/* Whether samples in one are samples in the other, as for one binary in two inputs. */
bool subject_same_code(const struct profile *profile, const struct subject *a,
		       const struct subject *b);
/* The profile's function that it is, or NO_ID. */
uint32_t subject_find_function(const struct profile *profile, const struct subject *subject);
/* The same function in an input that has its code, if its own has not. */
struct subject subject_with_code(const struct profile *profile, struct catalog *catalog,
				 const struct subject *subject);
/* Whether it is a runtime's function without machine code. */
bool subject_is_by_line(const struct profile *profile, struct catalog *catalog,
			const struct subject *subject);
/* Appends the name to show. Any bytes but NUL. */
void subject_put_name(struct buffer *out, const struct profile *profile,
		      const struct subject *subject);

/* A name for the function with the most self cost. */
#define SUBJECT_HOTTEST "[hottest]"

/*
 * Appends what a user means by a name, mangled or not, by NAME+OFFSET or by an address, hottest
 * first. There are several when one object has namesakes, or versions over time. The selection's
 * code filters choose among objects. The error lists the candidates for an ambiguous name, and the
 * nearest for an unknown one.
 */
MUST_USE struct error *subject_find(const struct selection *selection, struct catalog *catalog,
				    const char *name, subject_list *out);
