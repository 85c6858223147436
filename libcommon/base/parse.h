/* Numbers as people type them. Each function accepts the whole string or nothing. */
#pragma once

#include "libcommon/base/vec.h"

/* Decimal, or hexadecimal after 0x. */
MUST_USE bool parse_u64(const char *text, uint64_t *ret);
/* A number with an optional K, M or G (powers of 1024) and an optional B. */
MUST_USE bool parse_size(const char *text, uint64_t *ret_bytes);
/* Seconds, with an optional fraction and an optional unit: ns, us, ms, s, m or h. */
MUST_USE bool parse_duration(const char *text, uint64_t *ret_ns);
/* Appends the numbers of a list such as "0-3,8", none of them above max. */
MUST_USE bool parse_ranges(const char *text, uint32_t max, u32_vec *out);
