/*
 * Assembly often gives a function no size, and it then ends at the next symbol. In a stripped
 * binary, that makes it swallow the nameless functions in between. Its instructions tell better.
 */
#pragma once

#include "libcommon/elf/binary.h"

/* If the binary is stripped, ends each unsized symbol where its code does. Call before freezing. */
void extents_measure(struct binary *binary, struct symtab *symtab);
