#include "libcommon/trace/conversion.h"

#include "libcommon/trace/abi_names.h"
#include "libcommon/trace/notations.h"

static int parse_amount(const char **text)
{
	if (**text == '*') {
		++*text;
		return AMOUNT_STAR;
	}
	int amount = AMOUNT_NONE;
	for (; c_digit_value(**text) < 10; ++*text)
		amount = MIN(MAX(amount, 0) * 10 + (**text - '0'), AMOUNT_MAX);
	return amount;
}

static uint8_t parse_size(const char **text, uint8_t long_size)
{
	const char letter = **text;
	if (!letter || !strchr("hlLzZt", letter))
		return 4;
	const bool is_doubled = *++*text == letter;
	*text += is_doubled;
	if (letter == 'h')
		return is_doubled ? 1 : 2;
	return is_doubled || letter == 'L' ? 8 : long_size;
}

const char *conversion_parse(const char *text, uint8_t long_size, struct conversion *ret)
{
	*ret = (struct conversion){ .precision = AMOUNT_NONE };
	for (; *text && strchr("-0#+ ", *text); text++) {
		ret->pads_right |= *text == '-';
		ret->pads_with_zeros |= *text == '0';
		ret->has_prefix |= *text == '#';
		if (*text == '+' || (*text == ' ' && !ret->plus))
			ret->plus = *text;
	}
	ret->width = parse_amount(&text);
	if (*text == '.') {
		text++;
		const int precision = parse_amount(&text);
		ret->precision = precision == AMOUNT_NONE ? 0 : precision;
	}
	ret->size = parse_size(&text, long_size);
	if (!*text || !strchr("diuxXocsp", *text))
		return NULL;
	ret->letter = *text++;
	for (size_t i = 0; ret->letter == 'p' && c_is_word_char(*text) && *text != '_'; text++)
		if (i < sizeof(ret->extension) - 1)
			ret->extension[i++] = *text;
	return text;
}

bool conversion_shows_bytes(const struct conversion *conversion)
{
	return conversion->extension[0] && strchr("IiMmUbh", conversion->extension[0]);
}

/* How many characters the text from `start` on lacks to be as wide as asked. */
static size_t lack(const struct conversion *conversion, const struct line *line, size_t start)
{
	const size_t width = (size_t)MAX(conversion->width, 0), length = line->len - start;
	return width > length ? width - length : 0;
}

static void put_integer(const struct conversion *conversion, uint64_t bits, struct line *line)
{
	const char letter = conversion->letter;
	const bool is_signed = letter == 'd' || letter == 'i';
	const unsigned base = letter == 'o' ? 8 : letter == 'x' || letter == 'X' ? 16 : 10;
	const size_t start = line->len;
	bits = c_narrow(bits, conversion->size, is_signed);
	if (is_signed && (int64_t)bits < 0) {
		line_put_char(line, '-');
		bits = -bits;
	} else if (is_signed && conversion->plus) {
		line_put_char(line, conversion->plus);
	} else if (base == 16 && conversion->has_prefix && bits) {
		line_put_text(line, "0x");
	}
	const size_t digits = line->len;
	line_put_number(line, bits, base, (size_t)MAX(conversion->precision, 1));
	if (base == 8 && conversion->has_prefix && line->len > digits && line->text[digits] != '0')
		line_insert(line, digits, '0', 1);
	if (conversion->pads_with_zeros && !conversion->pads_right && conversion->precision < 0)
		line_insert(line, digits, '0', lack(conversion, line, start));
	if (letter == 'X')
		line_capitalize(line, start);
}

static bool put_string(const struct conversion *conversion, const struct value *value,
		       struct line *line)
{
	if (value->kind == VALUE_NUMBER) {
		/* The string stayed in the kernel. */
		if (value->bits)
			line_put_number(line, value->bits, 16, 1);
		else
			line_put_text(line, "(null)");
		return true;
	}
	const uint64_t length = conversion->precision < 0
					? value->length
					: MIN(value->length, (uint64_t)conversion->precision);
	if (value->kind != VALUE_HEX) {
		line_put(line, value->data, strnlen(value->data, length));
		return true;
	}
	char c;
	for (uint64_t i = 0; i < length && value_read(value, i, &c, 1) && c; i++)
		line_put_char(line, c);
	return true;
}

static void put_symbol(const struct value *address, bool with_offset, struct line *line)
{
	const char *name = address->data;
	if (!name || !*name) {
		line_put_hex(line, address->bits);
		return;
	}
	const char *offset = strstr(name, "+0x");
	line_put(line, name, offset && !with_offset ? (size_t)(offset - name) : strlen(name));
	if (with_offset && !offset)
		line_put_text(line, "+0x0");
}

static bool put_pointer(const struct conversion *conversion, const struct value *value,
			struct line *line)
{
	const char style = conversion->extension[0];
	if (conversion_shows_bytes(conversion))
		return value_is_array(value) &&
		       notation_put_extension(line, value, conversion->extension,
					      conversion->width);
	if (style == 'a' && value_is_array(value)) { /* a pointer to a physical address */
		const struct value address = value_first_element(value);
		line_put_text(line, "0x");
		line_put_number(line, address.bits, 16, (size_t)2 * address.size);
		return address.kind == VALUE_NUMBER;
	}
	if (value->kind != VALUE_NUMBER)
		return false;
	const char *error =
		style == 'e' ? abi_errno_name(-c_narrow(value->bits, value->size, true)) : NULL;
	if (error) {
		line_put_char(line, '-');
		line_put_text(line, error);
	} else if (style && strchr("sSfFB", style)) {
		put_symbol(value, style != 's' && style != 'f', line);
	} else if (value->bits) {
		line_put_hex(line, value->bits);
	} else {
		line_put_text(line, "(nil)");
	}
	return true;
}

static bool put_unpadded(const struct conversion *conversion, const struct value *value,
			 struct line *line)
{
	if (value->kind == VALUE_UNKNOWN)
		return false;
	if (conversion->letter == 's')
		return put_string(conversion, value, line);
	if (conversion->letter == 'p')
		return put_pointer(conversion, value, line);
	if (value->kind != VALUE_NUMBER)
		return false;
	if (conversion->letter != 'c')
		put_integer(conversion, value->bits, line);
	else if ((uint8_t)value->bits)
		line_put_char(line, (char)value->bits);
	return true;
}

bool conversion_put(const struct conversion *conversion, const struct value *value,
		    struct line *line)
{
	const size_t start = line->len;
	if (!put_unpadded(conversion, value, line)) {
		line->len = start;
		return false;
	}
	/* For these two, the width is the length of the array. */
	if (conversion->extension[0] != 'b' && conversion->extension[0] != 'h')
		line_insert(line, conversion->pads_right ? line->len : start, ' ',
			    lack(conversion, line, start));
	return true;
}
