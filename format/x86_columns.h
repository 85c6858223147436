/*
 * Takes x86 code apart, so that it compresses better, and puts it together again. The 32-bit
 * displacements of calls, jumps and RIP-relative operands become targets, which repeat, in columns
 * of their own. They are only guessed, from two bytes: any bytes at all come back as they were.
 */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/cursor.h"

/* Appends to the columns of a code chunk, from COLUMN_BYTES on. */
void x86_columns_put(struct buffer *columns, uint64_t addr, const uint8_t *code, size_t size);
/* Replaces what `ret` holds. Running out of bytes shows in the cursors. */
void x86_columns_get(struct cursor *columns, uint64_t addr, size_t size, struct buffer *ret);
