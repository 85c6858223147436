/*
 * For --argv: reads each new program's arguments at once, on a thread of its own. The worker comes
 * to the exec milliseconds later, when many a process has gone. Safe for any thread.
 */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"

struct exec_arguments;

MUST_USE struct error *exec_arguments_create(struct exec_arguments **ret);
/* Accepts NULL. */
void exec_arguments_destroy(struct exec_arguments *arguments);
/* A sampled process has called exec at that time. */
void exec_arguments_want(struct exec_arguments *arguments, uint32_t pid, uint64_t exec_ns);
/* Appends what /proc had, and forgets it. False if that was not read in time. */
bool exec_arguments_take(struct exec_arguments *arguments, uint32_t pid, uint64_t exec_ns,
			 struct buffer *out);
