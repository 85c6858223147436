#include "libcommon/trace/c_type.h"

#include <string.h>

enum {
	AS_LONG = 0xff
};

static const struct {
	uint8_t size;
	bool is_signed;
	const char *names;
} typedefs[] = {
	{ 1, false, "u8 uint8_t u_char blk_status_t" },
	{ 1, true, "s8 int8_t" },
	{ 2, false, "u16 uint16_t be16 le16 ushort umode_t sa_family_t" },
	{ 2, true, "s16 int16_t" },
	{ 4, false,
	  "u32 uint32_t be32 le32 uint dev_t uid_t gid_t qid_t gfp_t fmode_t blk_opf_t vm_fault_t "
	  "slab_flags_t isolate_mode_t poll_t tid_t nid_t" },
	{ 4, true,
	  "s32 int32_t pid_t clockid_t timer_t mqd_t key_t key_serial_t rwf_t kernel_rwf_t" },
	{ 8, false, "u64 uint64_t be64 le64 sector_t blkcnt_t" },
	{ 8, true, "s64 int64_t loff_t ktime_t time64_t" },
	{ AS_LONG, false, "size_t ulong uintptr_t pgoff_t ino_t vm_flags_t" },
	{ AS_LONG, true, "ssize_t off_t ptrdiff_t" },
};

static const char qualifiers[] = "const volatile __user __iomem __force __rcu __data_loc __rel_loc";
static const char keywords[] =
	"void char short int long signed unsigned bool _Bool struct union enum";

bool c_word_is_among(const char *word, size_t length, const char *list)
{
	while (*list) {
		const size_t listed = strcspn(list, " ");
		if (listed == length && memcmp(list, word, length) == 0)
			return true;
		list += listed + (list[listed] == ' ');
	}
	return false;
}

/* A row of `typedefs`, or -1. __u32 is u32. */
static int find_typedef(const char *word, size_t length)
{
	const size_t skip = length > 2 && word[0] == '_' && word[1] == '_' ? 2 : 0;
	for (size_t i = 0; i < ARRAY_SIZE(typedefs); i++)
		if (c_word_is_among(word + skip, length - skip, typedefs[i].names))
			return (int)i;
	return -1;
}

bool c_type_starts_with(const char *word, size_t length)
{
	return c_word_is_among(word, length, keywords) ||
	       c_word_is_among(word, length, qualifiers) || find_typedef(word, length) >= 0;
}

struct specifiers {
	struct c_type type;
	unsigned longs;
	bool says_sign;
	bool is_tagged; /* the next word is the name of a struct, union or enum */
};

static void add_word(struct specifiers *seen, const char *word, size_t length, uint8_t long_size)
{
	struct c_type *type = &seen->type;
	if (seen->is_tagged || c_word_is_among(word, length, qualifiers))
		return;
	if (c_word_is_among(word, length, "signed unsigned")) {
		seen->says_sign = true;
		type->is_signed = *word == 's';
		type->size = type->size ?: 4;
	} else if (c_word_is_among(word, length, "char void bool _Bool")) {
		type->size = 1;
		type->is_char = *word == 'c';
		type->is_bool = *word == 'b' || *word == '_';
	} else if (c_word_is_among(word, length, "short int long")) {
		type->is_signed |= !seen->says_sign;
		if (*word == 'l')
			type->size = seen->longs++ ? 8 : long_size;
		else
			type->size = *word == 's' ? 2 : type->size ?: 4;
	} else if (c_word_is_among(word, length, "struct union enum")) {
		seen->is_tagged = true;
		type->size = *word == 'e' ? 4 : 0;
	} else {
		const int row = find_typedef(word, length);
		if (row < 0)
			return;
		type->size = typedefs[row].size == AS_LONG ? long_size : typedefs[row].size;
		type->is_signed = typedefs[row].is_signed;
	}
}

struct c_type c_type_parse(const char *text, size_t length, uint8_t long_size)
{
	struct specifiers seen = { 0 };
	for (size_t at = 0, end; at < length; at = MAX(end, at + 1)) {
		for (end = at; end < length && c_is_word_char(text[end]);)
			end++;
		if (end > at) {
			add_word(&seen, text + at, end - at, long_size);
		} else if (text[at] == '*') {
			if (seen.type.is_pointer)
				seen.type = (struct c_type){ .size = long_size };
			seen.type.is_pointer = true;
		}
	}
	seen.type.is_char &= !seen.says_sign;
	return seen.type;
}
