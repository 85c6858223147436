#include "libcommon/base/alloc.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define HUGE_PAGE (2 * MIB)
#define HEAP_START (16 * MIB)

static int failure_status = 1;
static bool prefers_huge_pages;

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

uint64_t alloc_limit(void)
{
	struct rlimit space = { RLIM_INFINITY, 0 }, data = space;
	getrlimit(RLIMIT_AS, &space);
	getrlimit(RLIMIT_DATA, &data);
	return MIN(space.rlim_cur, data.rlim_cur);
}

static void *checked(void *pointer)
{
	if (!pointer)
		alloc_fail();
	return pointer;
}

/* Covers the block's whole mapping, which realloc can only move cheaply while it is one piece. */
static void *advised(void *block, size_t size)
{
	if (UNLIKELY(size >= HUGE_PAGE) && prefers_huge_pages) {
		const size_t lead = (uintptr_t)block % (size_t)getpagesize();
		madvise((uint8_t *)block - lead, lead + malloc_usable_size(block), MADV_HUGEPAGE);
	}
	return block;
}

void alloc_prefer_huge_pages(void)
{
	prefers_huge_pages = true;
#ifdef M_MMAP_THRESHOLD
	/* Small blocks come from the heap, so its start is grown and advised now, and then kept. */
	mallopt(M_MMAP_THRESHOLD, 2 * HEAP_START);
	mallopt(M_TRIM_THRESHOLD, 2 * HEAP_START);
	free(advised(checked(malloc(HEAP_START)), HEAP_START));
	mallopt(M_MMAP_THRESHOLD, HUGE_PAGE);
#endif
}

void *xmalloc(size_t size)
{
	return advised(checked(malloc(size ? size : 1)), size);
}

void *xcalloc(size_t count, size_t size)
{
	return advised(checked(calloc(count ? count : 1, size ? size : 1)), count * size);
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return advised(checked(reallocarray(old, count ? count : 1, size ? size : 1)),
		       count * size);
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
