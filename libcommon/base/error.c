#include "libcommon/base/error.h"

#include "libcommon/base/alloc.h"

#include <string.h>

static struct error *error_create(char *message, int errnum)
{
	struct error *error = xmalloc(sizeof(*error));
	*error = (struct error){ .message = message, .errnum = errnum };
	return error;
}

struct error *error_format(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *message = xvasprintf(format, args);
	va_end(args);
	return error_create(message, 0);
}

struct error *error_errno(int errnum, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *what = xvasprintf(format, args);
	va_end(args);
	return error_create(xasprintf("%s: %s", what, strerror(errnum)), errnum);
}

struct error *error_prefix(struct error *error, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *prefix = xvasprintf(format, args);
	va_end(args);
	AUTO_FREE char *old = error->message;
	error->message = xasprintf("%s: %s", prefix, old);
	return error;
}

void error_destroy(struct error *error)
{
	if (error)
		free(error->message);
	free(error);
}

bool error_discard(struct error *error)
{
	const bool failed = error != NULL;
	error_destroy(error);
	return failed;
}
