#include "libcommon/base/alloc.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int failure_status = 1;

void alloc_set_failure_status(int status)
{
	failure_status = status;
}

void alloc_fail(void)
{
	fprintf(stderr, "%s: out of memory; free some, or raise the limit (ulimit -v)\n",
		program_invocation_short_name);
	exit(failure_status);
}

static void *checked(void *pointer)
{
	if (!pointer)
		alloc_fail();
	return pointer;
}

void *xmalloc(size_t size)
{
	return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, count ? count : 1, size ? size : 1));
}

void *xmemdup(const void *bytes, size_t size)
{
	void *copy = xmalloc(size);
	if (size)
		memcpy(copy, bytes, size);
	return copy;
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xstrndup(const char *text, size_t max_len)
{
	return checked(strndup(text, max_len));
}

char *xvasprintf(const char *format, va_list args)
{
	char *text;
	if (vasprintf(&text, format, args) < 0)
		alloc_fail();
	return text;
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);
	return text;
}
