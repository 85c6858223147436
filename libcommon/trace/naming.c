#include "libcommon/trace/naming.h"

#include "libcommon/base/text.h"
#include "libcommon/trace/abi_names.h"

enum {
	MINOR_BITS = 20, /* of a dev_t inside the kernel */
	CWD_DESCRIPTOR = -100,
};

/* Whether the name, or its last word between underscores, is in the list. */
static bool ends_in(const struct member *member, const char *words)
{
	const char *underscore = strrchr(member->name, '_');
	const char *last = underscore ? underscore + 1 : member->name;
	return c_word_is_among(last, strlen(last), words);
}

/* The print fmt of a system call shows everything in hexadecimal, so it tells nothing. */
static unsigned rules_of_argument(const struct member *member)
{
	if (strstr(member->type_name, "umode_t"))
		return NAMES_OCTAL;
	if (text_ends_with(member->name, "dfd") || ends_in(member, "dirfd"))
		return NAMES_CWD;
	if (ends_in(member, "sig"))
		return NAMES_SIGNAL;
	if (strstr(member->name, "flag") ||
	    ends_in(member, "mode prot mask options shmflg msgflg semflg addr start brk"))
		return NAMES_HEX;
	return 0;
}

static unsigned rules_of(const struct member *member, const char *system)
{
	if (member->shape != SHAPE_NUMBERS)
		return 0;
	unsigned rules = 0;
	if (member->is_signed && ends_in(member, "ret retval rc res result err error errno status"))
		rules = NAMES_ERRNO;
	if (strcmp(system, "syscalls") == 0)
		return rules | rules_of_argument(member);
	if (strcmp(member->type_name, "dev_t") == 0)
		return NAMES_DEVICE;
	if (strcmp(system, "signal") == 0 && ends_in(member, "sig"))
		return NAMES_SIGNAL;
	if (member->uses & USED_AS_DECIMAL)
		return rules;
	return rules | (member->uses & USED_AS_HEX ? NAMES_HEX : 0) |
	       (member->uses & USED_AS_OCTAL ? NAMES_OCTAL : 0);
}

/* What a piece does with one member. */
struct involvement {
	bool reads_it;
	bool reads_others;
	bool has_table;
};

static struct involvement involvement_of(const struct print_fmt *fmt, const struct piece *piece,
					 uint32_t member)
{
	struct involvement found = { 0 };
	for (uint32_t i = piece->first_node; i <= piece->root; i++) {
		const struct node *node = &fmt->tree.nodes.data[i];
		if (node->kind == NODE_MEMBER || node->kind == NODE_ELEMENT)
			*(node->member == member ? &found.reads_it : &found.reads_others) = true;
		found.has_table |= node->kind == NODE_SYMBOLIC || node->kind == NODE_FLAGS;
	}
	return found;
}

/* Pieces in a row that read the member alone, with nothing but punctuation between them. */
struct run {
	uint32_t end;
	bool has_table;
	bool has_text;
};

static struct run find_run(const struct print_fmt *fmt, uint32_t start, uint32_t member)
{
	struct run run = { .end = start };
	for (; run.end < fmt->pieces.len; run.end++) {
		const struct piece *piece = &fmt->pieces.data[run.end];
		const struct involvement found = involvement_of(fmt, piece, member);
		if (!found.reads_it || found.reads_others ||
		    print_fmt_shown_member(fmt, piece) == member ||
		    (run.end > start && piece->before[strspn(piece->before, ",|:/+-")]))
			break;
		run.has_table |= found.has_table;
		run.has_text |= strchr("sc", piece->conversion.letter) != NULL;
	}
	return run;
}

/*
 * Text that comes without a table, such as `n == 1 ? "" : "s"`, only names a number that the print
 * fmt uses for nothing else.
 */
static void find_parts_of_number(struct naming *naming, const struct print_fmt *fmt,
				 uint32_t member)
{
	uint32_t readers = 0;
	vec_for_each(piece, &fmt->pieces)
		readers += involvement_of(fmt, piece, member).reads_it;
	for (uint32_t start = 0; start < fmt->pieces.len;) {
		const struct run run = find_run(fmt, start, member);
		const bool is_name = run.has_table || (run.has_text && run.end - start == readers);
		for (uint32_t i = start; is_name && i < run.end; i++)
			vec_push(&naming->parts, (struct name_part){ i, i > start });
		start = MAX(run.end, start + 1);
	}
}

/* A network address or a UUID. */
static void find_part_of_bytes(struct naming *naming, const struct print_fmt *fmt, uint32_t member)
{
	for (uint32_t i = 0; i < fmt->pieces.len && !naming->parts.len; i++) {
		const struct piece *piece = &fmt->pieces.data[i];
		const struct involvement found = involvement_of(fmt, piece, member);
		if (found.reads_it && !found.reads_others &&
		    (conversion_shows_bytes(&piece->conversion) ||
		     fmt->tree.nodes.data[piece->root].kind == NODE_BITMASK))
			vec_push(&naming->parts, (struct name_part){ i, false });
	}
}

void namings_build(struct naming *namings, const field_vec *fields, const struct members *members,
		   const struct print_fmt *fmt, const char *system)
{
	for (uint32_t index = 0; index < members->list.len; index++) {
		const struct member *member = &members->list.data[index];
		if (member->field == NO_ID)
			continue;
		const enum field_type type = fields->data[member->field].type;
		if (type != FIELD_SIGNED && type != FIELD_UNSIGNED && type != FIELD_BYTES)
			continue;
		for (uint32_t i = 0; i < member->count; i++) {
			namings[member_field(member, i)].member = member;
			namings[member_field(member, i)].rules = rules_of(member, system);
		}
		if (member->count == 1)
			find_part_of_bytes(&namings[member->field], fmt, index);
		if (!member->is_array && !namings[member->field].parts.len)
			find_parts_of_number(&namings[member->field], fmt, index);
	}
}

void naming_deinit(struct naming *naming)
{
	vec_deinit(&naming->parts);
}

static bool put_well_known(unsigned rules, uint64_t number, struct buffer *out)
{
	const char *error = rules & NAMES_ERRNO ? abi_errno_name(-number) : NULL;
	const char *signal = rules & NAMES_SIGNAL ? abi_signal_name(number) : NULL;
	if (error)
		buffer_printf(out, "-%s", error);
	else if (signal)
		buffer_put_text(out, signal);
	else if (rules & NAMES_DEVICE && number <= UINT32_MAX)
		buffer_printf(out, "%u:%u", (unsigned)(number >> MINOR_BITS),
			      (unsigned)number & ((1U << MINOR_BITS) - 1));
	else if (rules & NAMES_CWD && (int32_t)number == CWD_DESCRIPTOR)
		buffer_put_text(out, "AT_FDCWD");
	else
		return false;
	return true;
}

static bool put_parts(const struct naming *naming, const struct print_fmt *fmt,
		      struct evaluation *evaluation, struct buffer *out)
{
	struct line line;
	line_init(&line);
	vec_for_each(part, &naming->parts) {
		struct piece piece = fmt->pieces.data[part->piece];
		if (!conversion_shows_bytes(&piece.conversion) && !piece.conversion.pads_with_zeros)
			piece.conversion.width = AMOUNT_NONE;
		if (part->continues)
			line_put_text(&line, piece.before);
		else if (line.len && line.text[line.len - 1] != ' ')
			line_put_char(&line, ' ');
		if (!piece_put(&piece, evaluation, &line))
			return false;
	}
	size_t start = 0;
	while (line.len && strchr(" ,|", line.text[line.len - 1]))
		line.len--;
	while (start < line.len && strchr(" ,|", line.text[start]))
		start++;
	if (start == line.len || line.overflowed || evaluation->failed || evaluation->lacked_name)
		return false;
	buffer_put(out, line.text + start, line.len - start);
	return true;
}

static bool put_in_base(const struct naming *naming, uint64_t number, struct buffer *out)
{
	const struct member *member = naming->member;
	if (!(naming->rules & (NAMES_HEX | NAMES_OCTAL)))
		return false;
	const unsigned long long bits =
		c_narrow(number, member->is_int_argument ? 4 : member->element_size, false);
	if (naming->rules & NAMES_HEX)
		buffer_printf(out, "0x%llx", bits);
	else
		buffer_printf(out, "%#llo", bits);
	return true;
}

bool naming_put(const struct naming *naming, size_t field, const struct members *members,
		const struct print_fmt *fmt, const struct field_values *values, struct buffer *out)
{
	if (!naming->member || !field_values_has(values, field))
		return false;
	const uint64_t number = values->values[field];
	if (put_well_known(naming->rules, number, out))
		return true;

	/* With the other fields hidden, the name cannot come to depend on them. */
	struct field_values alone = *values;
	alone.present = UINT64_C(1) << field;
	struct line scratch;
	line_init(&scratch);
	struct evaluation evaluation = { &fmt->tree, members, &alone, .scratch = &scratch };
	return put_parts(naming, fmt, &evaluation, out) || put_in_base(naming, number, out);
}
