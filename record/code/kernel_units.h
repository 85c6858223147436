/* Reads which code the running kernel has now. Safe for any thread. */
#pragma once

#include "libcommon/linux/kallsyms.h"

/* As kallsyms_parse(), with the true sizes of BPF programs where bpf(2) tells them. */
void kernel_units_read(bool skip_kernel, kernel_unit_vec *out);
/* Destroys the units that are left, which may have NULLs among them. */
void kernel_units_deinit(kernel_unit_vec *units);
