#include "libcommon/base/vec.h"

void *vec_grow(void *data, size_t *cap, size_t need, size_t element_size)
{
	const size_t grown = MAX(*cap + *cap / 2, (size_t)8);
	*cap = MAX(grown, need);
	return xreallocarray(data, *cap, element_size);
}

int vec_compare_u32(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

int vec_compare_u64(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}
