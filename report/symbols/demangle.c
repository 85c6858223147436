#include "report/symbols/demangle.h"

#include "libcommon/base/folding.h"
#include "libcommon/base/text.h"

#include <ctype.h>
#include <limits.h>
#include <setjmp.h>

/* Keeps out libiberty.h, which declares allocation functions under the names of ours. */
#define LIBIBERTY_H
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* where Red Hat has it */
#endif

/* libiberty keeps its work on the stack, some 100 bytes for each byte of a name. */
#define MAX_MANGLED (16 * KIB)
/* Back-references can make a short name expand exponentially. */
#define MAX_DEMANGLED (256 * KIB)

#define SHORT_LEN (KIB / 2)

enum outcome {
	DEMANGLED,
	NOT_MANGLED,
	TOO_LONG,
};

struct sink {
	struct buffer *out;
	size_t limit; /* for one attempt */
	size_t work;  /* the bytes of all attempts */
	size_t max_len;
	jmp_buf overflow;
};

static void collect(const char *text, size_t len, void *context)
{
	struct sink *sink = context;
	if (sink->out->len + len > sink->max_len)
		longjmp(sink->overflow, 1);
	buffer_put(sink->out, text, len);
	sink->work += len;
}

static enum outcome run(int (*demangler)(const char *, int, demangle_callbackref, void *),
			int options, const char *name, struct sink *sink)
{
	sink->max_len = sink->out->len + sink->limit;
	if (setjmp(sink->overflow))
		return TOO_LONG;
	return demangler(name, options, collect, sink) ? DEMANGLED : NOT_MANGLED;
}

/* libiberty counts through a binder's lifetimes one by one, even where it prints none of them. */
static bool has_huge_binder(const char *name)
{
	for (const char *at = strchr(name + 1, 'G'); at; at = strchr(at + 1, 'G')) {
		size_t digits = 0;
		while (isalnum((unsigned char)at[1 + digits]))
			digits++;
		if ((at[-1] == 'F' || at[-1] == 'D') && digits > 1 && at[1 + digits] == '_')
			return true;
	}
	return false;
}

/*
 * libiberty searches a pack expansion for its pack before it prints any of it, which can take
 * exponential time unseen. With qualifiers in the expansions' place, that shows as output.
 */
static bool has_huge_pack(const char *name, struct sink *sink)
{
	struct buffer *out = sink->out;
	AUTO_FREE char *copy = xstrdup(name);
	bool has_pack = false;
	for (char *at = copy; at[0] && at[1]; at++) {
		const bool is_type = at[0] == 'D' && at[1] == 'p';
		if (is_type || (at[0] == 's' && (at[1] == 'p' || at[1] == 'Z'))) {
			at[0] = is_type ? 'V' : 'n';
			at[1] = is_type ? 'K' : 'g';
			has_pack = true;
		}
	}
	const size_t len = out->len;
	const bool huge = has_pack && run(cplus_demangle_v3_callback, DMGL_NO_RECURSE_LIMIT, copy,
					  sink) == TOO_LONG;
	out->len = len;
	return huge;
}

static bool put_cxx(struct sink *sink, const char *name)
{
	/* The suffix tells a function from its parts and clones: .cold, .isra.0. */
	const size_t len = strcspn(name, ".");
	AUTO_FREE char *stem = xstrndup(name, len);
	if (has_huge_pack(stem, sink) ||
	    run(cplus_demangle_v3_callback, DMGL_NO_RECURSE_LIMIT, stem, sink) != DEMANGLED)
		return false;
	if (!text_starts_with(name + len, ".llvm.") && !text_starts_with(name + len, ".__uniq."))
		buffer_put_text(sink->out, name + len);
	return true;
}

static bool put_demangled(struct sink *sink, const char *raw_name)
{
	struct buffer *out = sink->out;
	const size_t len = strcspn(raw_name, "@"), old_len = out->len;
	if (len > MAX_MANGLED)
		return false;
	AUTO_FREE char *name = xstrndup(raw_name, len);
	if (has_huge_binder(name) || run(rust_demangle_callback, 0, name, sink) != DEMANGLED) {
		out->len = old_len;
		if (!put_cxx(sink, name))
			return false;
	}
	const bool has_text = out->len > old_len;
	buffer_put_text(out, raw_name + len);
	return has_text;
}

static size_t put_one(struct buffer *out, const char *raw_name, size_t limit, size_t raw_limit)
{
	const size_t len = out->len;
	struct sink sink = { .out = out, .limit = limit };
	if (!(text_starts_with(raw_name, "_Z") || text_starts_with(raw_name, "_R")) ||
	    !put_demangled(&sink, raw_name)) {
		out->len = len;
		buffer_put(out, raw_name, strnlen(raw_name, raw_limit));
	}
	return MAX(sink.work, out->len - len);
}

static size_t put_within(struct buffer *out, const char *raw_name, size_t limit, size_t raw_limit)
{
	if (!folding_is_shared(raw_name))
		return put_one(out, raw_name, limit, raw_limit);
	size_t work = 0;
	for (const char *at = raw_name, *next; at && work < limit; at = next) {
		size_t length;
		next = folding_next(at, &length);
		AUTO_FREE char *name = xstrndup(at, length);
		work += put_one(out, name, limit, raw_limit) + strlen(at);
		buffer_put(out, at + length, (next ? (size_t)(next - at) : strlen(at)) - length);
	}
	return work;
}

size_t demangle_put(struct buffer *out, const char *raw_name)
{
	return put_within(out, raw_name, MAX_DEMANGLED, SSIZE_MAX);
}

void demangle_put_short(struct buffer *out, const char *raw_name)
{
	const size_t end = out->len + SHORT_LEN;
	put_within(out, raw_name, 8 * SHORT_LEN, SHORT_LEN + 1);
	if (out->len <= end)
		return;
	for (out->len = end; out->len > end - 3 && (out->data[out->len] & 0xc0) == 0x80;)
		out->len--;
	buffer_put_text(out, "...");
}
