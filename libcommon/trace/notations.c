#include "libcommon/trace/notations.h"

enum {
	FAMILY_INET = 2,
	FAMILY_INET6 = 10,
	MAX_HEX_BYTES = 64, /* that %ph prints */
};

bool notation_put_bytes(struct line *line, const struct value *array, uint64_t count,
			const char *separator)
{
	for (uint64_t i = 0; i < count; i++) {
		uint8_t byte;
		if (!value_read(array, i, &byte, 1))
			return false;
		line_put_text(line, i ? separator : "");
		line_put_number(line, byte, 16, 2);
	}
	return true;
}

bool notation_put_numbers(struct line *line, const struct value *array, uint64_t count,
			  uint64_t size)
{
	if (!size || size > 8)
		return false;
	line_put_char(line, '{');
	for (uint64_t i = 0; i < count; i++) {
		uint64_t number = 0;
		if (!value_read(array, i * size, &number, size))
			return false;
		line_put_text(line, i ? "," : "");
		line_put_hex(line, number);
	}
	line_put_char(line, '}');
	return true;
}

bool notation_put_bitmask(struct line *line, const struct value *array, uint64_t bit_count)
{
	while (bit_count) {
		const uint64_t bits = bit_count % 32 ?: 32;
		uint64_t word = 0;
		bit_count -= bits;
		if (!value_read(array, bit_count / 8, &word, (bits + 7) / 8))
			return false;
		line_put_number(line, word & ((UINT64_C(1) << bits) - 1), 16, (bits + 3) / 4);
		line_put_text(line, bit_count ? "," : "");
	}
	return true;
}

/* "0-3,8" */
static bool put_bit_list(struct line *line, const struct value *array, uint64_t bit_count)
{
	const size_t start = line->len;
	uint8_t byte = 0;
	for (uint64_t bit = 0, run = 0; bit <= bit_count; bit++) {
		if (bit % 8 == 0 && bit < bit_count && !value_read(array, bit / 8, &byte, 1))
			return false;
		if (bit < bit_count && byte >> bit % 8 & 1) {
			run++;
		} else if (run) {
			line_put_text(line, line->len > start ? "," : "");
			line_put_number(line, bit - run, 10, 1);
			if (run > 1) {
				line_put_char(line, '-');
				line_put_number(line, bit - 1, 10, 1);
			}
			run = 0;
		}
	}
	return true;
}

static void put_ipv4(struct line *line, const uint8_t *bytes, const char *letters)
{
	const bool is_reversed = strpbrk(letters, "hl");
	for (size_t i = 0; i < 4; i++) {
		line_put_text(line, i ? "." : "");
		line_put_number(line, bytes[is_reversed ? 3 - i : i], 10, *letters == 'i' ? 3 : 1);
	}
}

static unsigned big_endian_16(const uint8_t *bytes)
{
	return (unsigned)bytes[0] << 8 | bytes[1];
}

/* RFC 5952: the first longest run of two or more zero groups is left out. */
static void put_short_ipv6(struct line *line, const uint8_t *bytes)
{
	const bool is_mapped = memcmp(bytes, "\0\0\0\0\0\0\0\0\0\0\xff\xff", 12) == 0;
	const bool is_isatap = (bytes[8] | 2) == 2 && memcmp(bytes + 9, "\0\x5e\xfe", 3) == 0;
	const size_t groups = is_mapped || is_isatap ? 6 : 8;
	size_t gap = groups, gap_length = 1;
	for (size_t i = 0, run = 0; i < groups; i++) {
		run = big_endian_16(bytes + 2 * i) ? 0 : run + 1;
		if (run > gap_length) {
			gap = i + 1 - run;
			gap_length = run;
		}
	}
	for (size_t i = 0; i < groups; i++) {
		if (i == gap) {
			line_put_text(line, "::");
			i += gap_length - 1;
			continue;
		}
		line_put_text(line, i && i != gap + gap_length ? ":" : "");
		line_put_number(line, big_endian_16(bytes + 2 * i), 16, 1);
	}
	if (groups == 6) {
		line_put_char(line, ':');
		put_ipv4(line, bytes + 12, "I");
	}
}

static void put_ipv6(struct line *line, const uint8_t *bytes, const char *letters)
{
	if (*letters == 'I' && strchr(letters, 'c')) {
		put_short_ipv6(line, bytes);
		return;
	}
	for (size_t i = 0; i < 8; i++) {
		line_put_text(line, i && *letters == 'I' ? ":" : "");
		line_put_number(line, big_endian_16(bytes + 2 * i), 16, 4);
	}
}

static void put_tagged(struct line *line, char tag, uint64_t number)
{
	line_put_char(line, tag);
	line_put_number(line, number, 10, 1);
}

/* A struct sockaddr_in or sockaddr_in6. */
static bool put_socket_address(struct line *line, const struct value *array, const char *letters)
{
	uint16_t family;
	uint8_t bytes[24];
	if (!value_read(array, 0, &family, 2) ||
	    !value_read(array, 0, bytes, family == FAMILY_INET6 ? 24 : 8))
		return false;
	if (family == FAMILY_INET) {
		put_ipv4(line, bytes + 4, letters);
	} else if (family == FAMILY_INET6) {
		const bool has_more = strpbrk(letters, "pfs");
		line_put_text(line, has_more ? "[" : "");
		put_ipv6(line, bytes + 8, letters);
		line_put_text(line, has_more ? "]" : "");
	} else {
		return false;
	}
	if (strchr(letters, 'p'))
		put_tagged(line, ':', big_endian_16(bytes + 2));
	if (family == FAMILY_INET6 && strchr(letters, 'f'))
		put_tagged(line, '/',
			   (big_endian_16(bytes + 4) & 0xfff) << 16 | big_endian_16(bytes + 6));
	if (family == FAMILY_INET6 && strchr(letters, 's')) {
		uint32_t scope;
		if (!value_read(array, 24, &scope, 4))
			return false;
		put_tagged(line, '%', scope);
	}
	return true;
}

static bool put_ip_address(struct line *line, const struct value *array, const char *letters)
{
	uint8_t bytes[16];
	if (letters[1] == '4' && value_read(array, 0, bytes, 4))
		put_ipv4(line, bytes, letters);
	else if (letters[1] == '6' && value_read(array, 0, bytes, 16))
		put_ipv6(line, bytes, letters);
	else
		return letters[1] == 'S' && put_socket_address(line, array, letters);
	return true;
}

static bool put_mac_address(struct line *line, const struct value *array, const char *letters)
{
	uint8_t bytes[6];
	if (!value_read(array, 0, bytes, sizeof(bytes)))
		return false;
	for (size_t i = 0; i < sizeof(bytes); i++) {
		if (i && *letters == 'M')
			line_put_char(line, letters[1] == 'F' ? '-' : ':');
		line_put_number(line, bytes[letters[1] == 'R' ? 5 - i : i], 16, 2);
	}
	return true;
}

static bool put_uuid(struct line *line, const struct value *array, char style)
{
	static const uint8_t little_endian[] = { 3, 2, 1, 0, 5, 4, 7, 6 };
	uint8_t bytes[16];
	if (!value_read(array, 0, bytes, sizeof(bytes)))
		return false;
	const size_t start = line->len;
	for (size_t i = 0; i < sizeof(bytes); i++) {
		const bool is_swapped = i < 8 && (style == 'l' || style == 'L');
		line_put_text(line, i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "");
		line_put_number(line, bytes[is_swapped ? little_endian[i] : i], 16, 2);
	}
	if (style == 'B' || style == 'L')
		line_capitalize(line, start);
	return true;
}

bool notation_put_extension(struct line *line, const struct value *array, const char *letters,
			    int width)
{
	switch (*letters) {
	case 'I':
	case 'i':
		return put_ip_address(line, array, letters);
	case 'M':
	case 'm':
		return put_mac_address(line, array, letters);
	case 'U':
		return put_uuid(line, array, letters[1]);
	case 'b':
		return width >= 0 && (letters[1] == 'l' ? put_bit_list : notation_put_bitmask)(
					     line, array, (uint64_t)width);
	case 'h':
		return notation_put_bytes(line, array,
					  width < 0 ? 1 : (uint64_t)MIN(width, MAX_HEX_BYTES),
					  letters[1] == 'C'   ? ":"
					  : letters[1] == 'D' ? "-"
					  : letters[1] == 'N' ? ""
							      : " ");
	default:
		return false;
	}
}
