/* Puts an input's samples in time order. */
#pragma once

#include "report/model/profile.h"

/* Sorts those from `first` on; equal times keep their order. Nearly sorted ones need no memory. */
void sample_order_sort(struct profile_samples *samples, size_t first);
