/* Allocation that cannot fail: running out of memory prints one line and exits. */
#pragma once

#include "libcommon/base/compiler.h"

#include <stdarg.h>
#include <stdlib.h>

/* Sets the exit status used when memory runs out (1 until set). Call before starting threads. */
void alloc_set_failure_status(int status);
_Noreturn void alloc_fail(void);
/* The bytes that ulimit -v and -d allow, or UINT64_MAX. */
uint64_t alloc_limit(void);
/* Trades a little memory for fewer page faults and TLB misses. Call before starting threads. */
void alloc_prefer_huge_pages(void);

#define ALLOCATES MUST_USE __attribute__((returns_nonnull))

/* The caller frees every result with free(). */
ALLOCATES void *xmalloc(size_t size);
ALLOCATES void *xcalloc(size_t count, size_t size);
ALLOCATES void *xreallocarray(void *old, size_t count, size_t size);
ALLOCATES void *xmemdup(const void *bytes, size_t size);
ALLOCATES char *xstrdup(const char *text);
ALLOCATES char *xstrndup(const char *text, size_t max_len);
ALLOCATES PRINTF_LIKE(1, 2) char *xasprintf(const char *format, ...);
ALLOCATES PRINTF_LIKE(1, 0) char *xvasprintf(const char *format, va_list args);

static inline void alloc_free_at(void *pointer_to_pointer)
{
	free(*(void **)pointer_to_pointer);
}

/* Frees a local pointer at the end of its scope. */
#define AUTO_FREE CLEANUP(alloc_free_at)
