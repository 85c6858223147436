#include "libcommon/base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

bool parse_u64(const char *text, uint64_t *ret)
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

bool parse_size(const char *text, uint64_t *ret_bytes)
{
	static const struct unit units[] = { { "", 1 },	       { "B", 1 },	 { "K", 0x1p10 },
					     { "KB", 0x1p10 }, { "M", 0x1p20 },	 { "MB", 0x1p20 },
					     { "G", 0x1p30 },  { "GB", 0x1p30 }, { NULL, 0 } };
	return parse_with_unit(text, units, ret_bytes);
}

bool parse_duration(const char *text, uint64_t *ret_ns)
{
	static const struct unit units[] = { { "", 1e9 },     { "ns", 1 },  { "us", 1e3 },
					     { "ms", 1e6 },   { "s", 1e9 }, { "m", 60e9 },
					     { "h", 3600e9 }, { NULL, 0 } };
	return parse_with_unit(text, units, ret_ns);
}

bool parse_ranges(const char *text, uint32_t max, u32_vec *out)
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
