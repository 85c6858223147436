/* The names of system calls, on any supported architecture and whatever machine asks. */
#pragma once

#include "libcommon/base/kinds.h"

/* Static, or NULL for a number that the architecture does not use. */
const char *syscalls_name(enum arch arch, uint64_t number);
