/* Advice that depends on who runs krec, and how. The texts are static. */
#pragma once

#include "libcommon/linux/kernel_abi.h"
#include "record/settings.h"

/*
 * How to get past a refusal that this CAP_* lifts. Root is not told to be root: what stands in its
 * way is a container, a user namespace or a security policy.
 */
const char *remedy_for_refusal(uint32_t capability);
/* How to see the addresses in /proc/kallsyms. */
const char *remedy_for_hidden_addresses(void);
/* How to get fewer or more samples, by the option that set their rate. */
const char *remedy_for_rate(const struct sampling_settings *sampling, bool wants_more);
