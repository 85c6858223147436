/* Real binaries for tests to read. */
#pragma once

#include "libcommon/elf/binary.h"

/* The path of the C library that this program runs with. Borrowed. */
const char *binaries_libc_path(void);
/* Fails the test if the file cannot be opened. */
struct binary *binaries_open(const char *path);
