/* Sorting by address in linear time, for tables too large to wait for qsort(). */
#pragma once

#include "libcommon/base/vec.h"

/* Sorts elements that begin with a uint64_t by that number. Equal ones keep their order. */
void radix_sort(void *elements, size_t count, size_t element_size);

#define vec_radix_sort(vec) radix_sort((vec)->data, (vec)->len, sizeof(*(vec)->data))
