/*
 * Which of its process's mappings a raw sample needs. krep may have better unwind tables than krec,
 * and so get further, but any return address that it finds is a word of the sample. So the sample
 * needs the mappings that its registers, its callchain and its stack point into, and no others.
 */
#pragma once

#include "libcommon/linux/address_space.h"

/* Replaces the contents of `out` by the indices of those mappings, in rising order. */
void reachable_mappings_list(const struct address_space *space, const struct user_state *user,
			     uint64_t stack_addr, u32_vec *out);
