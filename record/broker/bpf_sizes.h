/* The true sizes of BPF programs, which kallsyms does not give. */
#pragma once

#include "libcommon/base/buffer.h"

/* Appends two 64-bit words for each function of each program: its address and its size. */
void bpf_sizes_list(struct buffer *out);
