/* Errors as objects. A function that can fail returns NULL, or an error that the caller owns. */
#pragma once

#include "libcommon/base/compiler.h"

struct error {
	char *message; /* where, what, and what to do; may hold any bytes */
	int errnum;    /* the errno behind it, or 0 */
};

#define NEW_ERROR MUST_USE __attribute__((returns_nonnull))

NEW_ERROR PRINTF_LIKE(1, 2) struct error *error_format(const char *format, ...);
/* The message is followed by ": " and the text for errnum. */
NEW_ERROR PRINTF_LIKE(2, 3) struct error *error_errno(int errnum, const char *format, ...);
/* Puts "PREFIX: " before the message, and returns the same error. */
NEW_ERROR PRINTF_LIKE(2, 3) struct error *error_prefix(struct error *error, const char *format,
						       ...);
/* Accepts NULL. */
void error_destroy(struct error *error);
/* For a step whose failure needs no words: frees the error and says whether there was one. */
bool error_discard(struct error *error);
