/* Call-frame information for a Go program, made from its runtime's table of frame sizes. */
#pragma once

#include "libcommon/elf/binary.h"

/*
 * Appends a .debug_frame for an x86-64 program, or nothing. It is like the one that Go's linker
 * writes, but marks the outermost functions, and has a CFA offset of 0 in those that switch stacks.
 */
void go_cfi_write(struct binary *binary, struct buffer *out);
