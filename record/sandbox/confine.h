/*
 * Takes from the worker all that it does not need, before it reads a byte of another user's: its
 * descriptors, its user, its capabilities, and every system call that is not on a short list.
 */
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/base/vec.h"

/*
 * Call it before any thread starts. The descriptors in `kept` and the standard ones stay open.
 * Where the kernel has no seccomp, it says so and does the rest.
 */
MUST_USE struct error *confine(u32_vec *kept);
