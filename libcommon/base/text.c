#include "libcommon/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

size_t text_decode_utf8(const char *text, uint32_t *code_point)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;
	*code_point = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	const size_t len = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	uint32_t value = bytes[0] & (0x7fU >> len);
	for (size_t i = 1; i < len; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3fU);
	}
	if (value < smallest[len] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
		return 0;
	*code_point = value;
	return len;
}

bool text_is_printable(uint32_t c)
{
	return c >= 0x20 && !(c >= 0x7f && c < 0xa0) && c != 0x61c && c != 0x200e && c != 0x200f &&
	       !(c >= 0x2028 && c <= 0x202e) && !(c >= 0x2066 && c <= 0x2069) && c != 0xfffe &&
	       c != 0xffff;
}

void text_put_safe(struct buffer *out, const char *text)
{
	while (*text) {
		size_t len = 0;
		while (text[len] >= 0x20 && text[len] < 0x7f)
			len++;
		uint32_t code_point = ' ';
		if (!len)
			len = text_decode_utf8(text, &code_point);
		if (len && text_is_printable(code_point)) {
			buffer_put(out, text, len);
			text += len;
		} else {
			buffer_printf(out, "\\x%02x", (uint8_t)*text++);
		}
	}
}

bool text_terminal_is_dumb(void)
{
	return strcmp(getenv("TERM") ?: "", "dumb") == 0;
}

void text_diagnose(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *message = xvasprintf(format, args);
	va_end(args);
	AUTO_BUFFER struct buffer safe = { 0 };
	text_put_safe(&safe, message);
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, buffer_text(&safe));
}

bool text_ends_with(const char *text, const char *suffix)
{
	const size_t len = strlen(text), suffix_len = strlen(suffix);
	return len >= suffix_len && strcmp(text + len - suffix_len, suffix) == 0;
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

struct short_text text_size(uint64_t bytes)
{
	static const char *const units[] = { "B", "kB", "MB", "GB", "TB", "PB", "EB" };
	double value = (double)bytes;
	size_t unit = 0;
	for (; value >= 999.95; unit++)
		value /= 1000;
	struct short_text result;
	snprintf(result.text, sizeof(result.text), "%.*f %s", unit ? 1 : 0, value, units[unit]);
	return result;
}

struct short_text text_count(uint64_t count)
{
	char digits[21];
	const int len = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	struct short_text result = { 0 };
	char *out = result.text;
	for (int i = 0; i < len; i++) {
		if (i && (len - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return result;
}

bool text_parse_u64(const char *text, uint64_t *ret)
{
	if (!isdigit((unsigned char)*text))
		return false;
	char *end;
	errno = 0;
	*ret = strtoull(text, &end, text[0] == '0' && (text[1] | 0x20) == 'x' ? 16 : 10);
	return !errno && !*end;
}

struct unit {
	const char *suffix;
	double factor;
};

static bool parse_with_unit(const char *text, const struct unit *units, uint64_t *ret)
{
	/* By hand, because strtod() follows the locale and takes "inf" and exponents. */
	double value = 0, scale = 1;
	const char *at = text;
	for (; isdigit((unsigned char)*at); at++)
		value = value * 10 + (*at - '0');
	bool has_digits = at != text;
	if (*at == '.') {
		for (at++; isdigit((unsigned char)*at); at++, has_digits = true) {
			value = value * 10 + (*at - '0');
			scale *= 10;
		}
	}
	for (; has_digits && units->suffix; units++) {
		const double result = value * (units->factor / scale) + 0.5;
		if (strcasecmp(at, units->suffix) == 0 && result < 0x1p63) {
			*ret = (uint64_t)result;
			return true;
		}
	}
	return false;
}

bool text_parse_size(const char *text, uint64_t *ret_bytes)
{
	static const struct unit units[] = { { "", 1 },	       { "B", 1 },	 { "K", 0x1p10 },
					     { "KB", 0x1p10 }, { "M", 0x1p20 },	 { "MB", 0x1p20 },
					     { "G", 0x1p30 },  { "GB", 0x1p30 }, { NULL, 0 } };
	return parse_with_unit(text, units, ret_bytes);
}

bool text_parse_duration(const char *text, uint64_t *ret_ns)
{
	static const struct unit units[] = { { "", 1e9 },  { "us", 1e3 }, { "ms", 1e6 },
					     { "s", 1e9 }, { "m", 60e9 }, { "h", 3600e9 },
					     { NULL, 0 } };
	return parse_with_unit(text, units, ret_ns);
}

bool text_parse_ranges(const char *text, uint32_t max, u32_vec *out)
{
	for (;; text++) {
		char *end;
		if (!isdigit((unsigned char)*text))
			return false;
		const uint64_t first = strtoull(text, &end, 10);
		uint64_t last = first;
		if (*end == '-' && isdigit((unsigned char)end[1]))
			last = strtoull(end + 1, &end, 10);
		if (last < first || last > max)
			return false;
		for (uint64_t i = first; i <= last; i++)
			vec_push(out, (uint32_t)i);
		text = end;
		if (*text != ',')
			return !*text;
	}
}

enum {
	NEAREST_MAX_LEN = 128
};

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
	size_t rows[3][NEAREST_MAX_LEN + 1] = { 0 };
	for (size_t i = 0; i <= a_len; i++) {
		size_t *row = rows[i % 3];
		const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
		for (size_t j = 0; j <= b_len; j++) {
			if (!i || !j) {
				row[j] = i + j;
				continue;
			}
			row[j] = MIN(above[j], row[j - 1]) + 1;
			row[j] = MIN(row[j], above[j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_len % 3][b_len];
}

void text_offer_nearest(struct nearest *nearest, const char *candidate)
{
	const size_t wanted_len = strlen(nearest->wanted), len = strlen(candidate);
	const size_t limit = nearest->best ? nearest->distance : wanted_len / 3 + 2;
	/* A word that was not typed to its end is as near as one with two slips. */
	if (limit > 2 && wanted_len >= 4 && len > wanted_len + 2 &&
	    text_starts_with(candidate, nearest->wanted)) {
		nearest->best = candidate;
		nearest->distance = 2;
		return;
	}
	if (wanted_len > NEAREST_MAX_LEN || len > NEAREST_MAX_LEN ||
	    MAX(len, wanted_len) - MIN(len, wanted_len) >= limit)
		return;
	const size_t distance = edit_distance(nearest->wanted, wanted_len, candidate, len);
	if (distance < limit && distance < MAX(len, wanted_len)) {
		nearest->best = candidate;
		nearest->distance = distance;
	}
}
