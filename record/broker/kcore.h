/* Reads the running kernel's memory through /proc/kcore. Safe for any thread. */
#pragma once

#include "libcommon/base/error.h"

struct kcore;

/* The error says why there is none. */
MUST_USE struct error *kcore_open(const char *path, struct kcore **ret);
void kcore_close(struct kcore *kcore);
/* The caller must know the range to be text: the kernel's own data lies beside it. */
MUST_USE bool kcore_read(const struct kcore *kcore, uint64_t runtime_addr, void *out, size_t size);
