/* Attributes and the few macros that every file may need. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
/* Calls fn(&variable) when the variable goes out of scope. */
#define CLEANUP(fn) __attribute__((cleanup(fn)))
#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* These evaluate their arguments twice. */
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Moves a pointer out of a variable that cleans up by scope. */
#define TAKE(pointer)                                   \
	({                                              \
		__typeof__(pointer) taken_ = (pointer); \
		(pointer) = NULL;                       \
		taken_;                                 \
	})

/* The ID that refers to nothing. */
#define NO_ID UINT32_MAX

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
/* The smallest on the supported processors. */
#define CACHE_LINE ((size_t)64)

/* gcc takes a function that only prefetches to have no effect, and drops its calls. */
static inline void cache_prefetch(const void *address)
{
	__builtin_prefetch(address);
	__asm__ volatile("");
}

static inline void cache_prefetch_range(const void *start, size_t size)
{
	for (size_t offset = 0; offset < size; offset += CACHE_LINE)
		cache_prefetch((const uint8_t *)start + offset);
}

/* For hot paths. For a known size gcc emits `rep stos`, which takes far longer to start. */
static inline void clear_quickly(void *bytes, size_t size)
{
	__asm__("" : "+r"(size));
	__builtin_memset(bytes, 0, size);
}
