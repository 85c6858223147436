/* Call-frame information for a Go program, made from its runtime's table of frame sizes. */
#pragma once

#include "libcommon/elf/binary.h"

/* The letter in the CIE's augmentation by which the unwinder knows it. */
#define GO_CFI_AUGMENTATION 'g'

/*
 * Appends a .debug_frame for an x86-64 or arm64 program, or nothing. It is like the one that Go's
 * linker writes, but marks the outermost functions, and leaves the stack pointer undefined in those
 * that switch stacks.
 */
void go_cfi_write(struct binary *binary, struct buffer *out);
