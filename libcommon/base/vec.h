/* A typed growable array. All zeros is an empty one. Growing moves the elements. */
#pragma once

#include "libcommon/base/alloc.h"

#include <string.h>

#define VEC(type)           \
	struct {            \
		type *data; \
		size_t len; \
		size_t cap; \
	}

typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;

/* For the macros below: makes room for `need` elements and returns the new array. */
ALLOCATES void *vec_grow(void *data, size_t *cap, size_t need, size_t element_size);

/* The macros evaluate `vec`, a pointer to the vector, several times. */
#define vec_reserve(vec, need)                                                                   \
	({                                                                                       \
		const size_t need_ = (need);                                                     \
		if (UNLIKELY(need_ > (vec)->cap || !(vec)->data))                                \
			(vec)->data =                                                            \
				vec_grow((vec)->data, &(vec)->cap, need_, sizeof(*(vec)->data)); \
	})

/* Appends a value, which may be a compound literal or an element of the same vector. */
#define vec_push(vec, ...)                                        \
	({                                                        \
		__typeof__(*(vec)->data) pushed_ = (__VA_ARGS__); \
		vec_reserve(vec, (vec)->len + 1);                 \
		(void)((vec)->data[(vec)->len++] = pushed_);      \
	})

/* Sets the length. New elements are zero. */
#define vec_resize(vec, new_len)                                            \
	({                                                                  \
		const size_t len_ = (new_len);                              \
		vec_reserve(vec, len_);                                     \
		if (len_ > (vec)->len)                                      \
			memset((vec)->data + (vec)->len, 0,                 \
			       (len_ - (vec)->len) * sizeof(*(vec)->data)); \
		(void)((vec)->len = len_);                                  \
	})

/* Replaces the `removed` elements at `index` by a gap of `added` ones, for the caller to fill. */
#define vec_splice(vec, index, removed, added)                               \
	({                                                                   \
		const size_t at_ = (index), out_ = (removed), in_ = (added); \
		vec_reserve(vec, (vec)->len - out_ + in_);                   \
		memmove((vec)->data + at_ + in_, (vec)->data + at_ + out_,   \
			((vec)->len - at_ - out_) * sizeof(*(vec)->data));   \
		(void)((vec)->len = (vec)->len - out_ + in_);                \
	})

#define vec_sort(vec, compare) \
	((vec)->len > 1 ? qsort((vec)->data, (vec)->len, sizeof(*(vec)->data), compare) : (void)0)

/* The number of leading elements whose `field` is at most `key`, in a vector sorted by it. */
#define vec_upper_bound(vec, field, key)                                                    \
	({                                                                                  \
		size_t low_ = 0, left_ = (vec)->len;                                        \
		for (size_t half_; left_ > 1; left_ -= half_) {                             \
			half_ = left_ / 2;                                                  \
			if (half_ > 16) {                                                   \
				__builtin_prefetch(&(vec)->data[low_ + half_ / 2]);         \
				__builtin_prefetch(&(vec)->data[low_ + half_ + half_ / 2]); \
			}                                                                   \
			low_ += (vec)->data[low_ + half_].field <= (key) ? half_ : 0;       \
		}                                                                           \
		low_ + (left_ && (vec)->data[low_].field <= (key));                         \
	})

/* `item` points to each element in turn. The vector must not grow meanwhile. */
#define vec_for_each(item, vec)                            \
	for (__typeof__(*(vec)->data) *item = (vec)->data; \
	     item && item < (vec)->data + (vec)->len; item++)

#define vec_deinit(vec) (free((vec)->data), (void)memset((vec), 0, sizeof(*(vec))))

/* Frees a local vector at the end of its scope: AUTO_VEC VEC(int) numbers = { 0 }; */
#define AUTO_VEC CLEANUP(alloc_free_at)

int vec_compare_u32(const void *a, const void *b);
int vec_compare_u64(const void *a, const void *b);
