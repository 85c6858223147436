/* The names of errors and signals, by the numbering that all supported architectures share. */
#pragma once

#include "libcommon/base/compiler.h"

/* Such as "ENOENT" for 2, or "ERESTARTSYS", which programs never see. Static, or NULL. */
const char *abi_errno_name(uint64_t number);
/* Such as "SIGCHLD". Static, or NULL for a real-time signal or none. */
const char *abi_signal_name(uint64_t number);
