#include "libcommon/base/text.h"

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

bool text_starts_with_any(const char *text, const char *prefixes)
{
	for (size_t len; *prefixes; prefixes += len + (prefixes[len] == ' ')) {
		len = strcspn(prefixes, " ");
		if (strncmp(text, prefixes, len) == 0)
			return true;
	}
	return false;
}

void text_put_shell_word(struct buffer *out, const char *word)
{
	const bool is_plain = *word && !strpbrk(word, " \t\n'\"\\$`&|;<>()*?[]{}#~!");
	buffer_printf(out, "%s%s", out->len ? " " : "", is_plain ? "" : "'");
	for (; *word; word++) {
		buffer_put_text(out, *word == '\'' ? "'\\'" : "");
		buffer_put_u8(out, (uint8_t)*word);
	}
	buffer_put_text(out, is_plain ? "" : "'");
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

size_t text_undeleted_length(const char *path)
{
	static const char mark[] = " (deleted)";
	return strlen(path) - (text_ends_with(path, mark) ? strlen(mark) : 0);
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

struct short_text text_duration(uint64_t ns)
{
	struct short_text result;
	const double value = (double)ns;
	if (ns < 999500)
		snprintf(result.text, sizeof(result.text), "%.*f us", ns < 9950, value / 1e3);
	else if (ns < 999950000)
		snprintf(result.text, sizeof(result.text), "%.1f ms", value / 1e6);
	else
		snprintf(result.text, sizeof(result.text), "%.2f s", value / 1e9);
	return result;
}
