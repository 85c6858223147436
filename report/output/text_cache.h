/* Text that is formatted once for each ID and written many times. All zeros is an empty cache. */
#pragma once

#include "libcommon/base/buffer.h"

struct cached_text {
	size_t start;
	size_t end; /* 0 until it is made */
};

struct text_cache {
	struct buffer bytes;
	VEC(struct cached_text) texts;
};

typedef void text_maker(struct buffer *out, const void *context, uint32_t id);

/* Appends the text of that ID, which `make` provides the first time. */
static inline void text_cache_put(struct text_cache *cache, struct buffer *out, text_maker *make,
				  const void *context, uint32_t id)
{
	if (id >= cache->texts.len)
		vec_resize(&cache->texts, (size_t)id + 1);
	struct cached_text *text = &cache->texts.data[id];
	if (!text->end) {
		text->start = cache->bytes.len;
		make(&cache->bytes, context, id);
		text->end = cache->bytes.len;
	}
	if (text->end)
		buffer_put(out, cache->bytes.data + text->start, text->end - text->start);
}

static inline void text_cache_deinit(struct text_cache *cache)
{
	buffer_deinit(&cache->bytes);
	vec_deinit(&cache->texts);
}

#define AUTO_TEXT_CACHE CLEANUP(text_cache_deinit)
