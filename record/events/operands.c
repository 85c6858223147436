#include "record/events/operands.h"

#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"

/* Registers, as perf numbers them. */
enum {
	X86_AX = 0,
	X86_BP = 6,
	X86_SP = 7,
	X86_R8 = 16,
	ARM64_FP = 29,
	ARM64_SP = 31,
};

enum {
	/* Nothing says how far the frame pointer is from the stack pointer. Most frames are less.
	 */
	GUESSED_FRAME_SIZE = 1024
};

static void add_register(struct probe_site *site, uint8_t reg)
{
	site->arguments[site->argument_count++] = (struct probe_argument){
		.type = FIELD_WORD, .place = ARGUMENT_REGISTER, .size = 8, .reg = reg
	};
}

void operands_at_entry(enum arch arch, struct probe_site *site)
{
	/* rdi, rsi, rdx, rcx, r8, r9 */
	static const uint8_t x86_64[] = { 5, 4, 3, 2, X86_R8, X86_R8 + 1 };
	site->argument_count = 0;
	for (size_t i = 0; arch == ARCH_X86_64 && i < ARRAY_SIZE(x86_64); i++)
		add_register(site, x86_64[i]);
	for (uint8_t reg = 0; arch == ARCH_ARM64 && reg < 8; reg++)
		add_register(site, reg);
}

void operands_at_return(enum arch arch, struct probe_site *site)
{
	site->argument_count = 0;
	if (arch == ARCH_X86_64 || arch == ARCH_ARM64)
		add_register(site, X86_AX); /* x0 has the same number */
}

/* A register by one of its names. */
struct named_register {
	uint8_t number;
	uint8_t size; /* 0 if there is no such name */
	uint8_t shift;
};

static struct named_register find_x86_register(const char *name)
{
	static const char *const legacy[][5] = {
		{ "%al", "%ax", "%eax", "%rax", "%ah" }, { "%bl", "%bx", "%ebx", "%rbx", "%bh" },
		{ "%cl", "%cx", "%ecx", "%rcx", "%ch" }, { "%dl", "%dx", "%edx", "%rdx", "%dh" },
		{ "%sil", "%si", "%esi", "%rsi" },	 { "%dil", "%di", "%edi", "%rdi" },
		{ "%bpl", "%bp", "%ebp", "%rbp" },	 { "%spl", "%sp", "%esp", "%rsp" },
	};
	static const char *const suffixes[] = { "b", "w", "d", "" };
	for (uint8_t i = 0; i < 8; i++) {
		const char *digits[] = { "%r8",	 "%r9",	 "%r10", "%r11",
					 "%r12", "%r13", "%r14", "%r15" };
		for (size_t width = 0; width < ARRAY_SIZE(suffixes); width++) {
			const uint8_t size = (uint8_t)(1 << width);
			if (strcmp(name, legacy[i][width]) == 0)
				return (struct named_register){ i, size, 0 };
			if (text_starts_with(name, digits[i]) &&
			    strcmp(name + strlen(digits[i]), suffixes[width]) == 0)
				return (struct named_register){ (uint8_t)(X86_R8 + i), size, 0 };
		}
		if (legacy[i][4] && strcmp(name, legacy[i][4]) == 0)
			return (struct named_register){ i, 1, 8 };
	}
	return (struct named_register){ 0 };
}

static struct named_register find_arm64_register(const char *name)
{
	if (strcmp(name, "sp") == 0)
		return (struct named_register){ ARM64_SP, 8, 0 };
	uint64_t number;
	if ((*name == 'x' || *name == 'w') && parse_u64(name + 1, &number) && number < ARM64_SP)
		return (struct named_register){ (uint8_t)number, *name == 'x' ? 8 : 4, 0 };
	return (struct named_register){ 0 };
}

static bool parse_number(const char *text, int64_t *ret)
{
	const bool is_negative = *text == '-';
	const char *digits = text + is_negative;
	uint64_t magnitude;
	/* To an assembler, a leading zero means octal. */
	if ((digits[0] == '0' && digits[1] && digits[1] != 'x') || !parse_u64(digits, &magnitude))
		return false;
	*ret = (int64_t)(is_negative ? -magnitude : magnitude);
	return true;
}

static void place_in_register(struct named_register reg, struct probe_argument *argument)
{
	if (!reg.size)
		return;
	argument->place = ARGUMENT_REGISTER;
	argument->reg = reg.number;
	argument->value = reg.shift;
	argument->size = MIN(argument->size, reg.size);
}

static void place_in_memory(struct named_register base, const char *offset,
			    struct probe_argument *argument)
{
	argument->reg = base.number;
	if (base.size == 8 && (!*offset || parse_number(offset, &argument->value)))
		argument->place = ARGUMENT_STACK;
}

/* $5, %eax or -8(%rbp) */
static void parse_x86_place(char *text, struct probe_argument *argument)
{
	if (*text == '$' && parse_number(text + 1, &argument->value)) {
		argument->place = ARGUMENT_CONSTANT;
	} else if (text_ends_with(text, ")")) {
		text[strlen(text) - 1] = '\0';
		const char *offset = strsep(&text, "(");
		place_in_memory(find_x86_register(text ?: ""), offset, argument);
	} else {
		place_in_register(find_x86_register(text), argument);
	}
}

/* 5, x0 or [sp, 16] */
static void parse_arm64_place(char *text, struct probe_argument *argument)
{
	if (strcmp(text, "xzr") == 0 || strcmp(text, "wzr") == 0 ||
	    parse_number(text + (*text == '#'), &argument->value)) {
		argument->place = ARGUMENT_CONSTANT;
	} else if (*text == '[' && text_ends_with(text, "]")) {
		text[strlen(text) - 1] = '\0';
		const char *base = strsep(&text, ",") + 1;
		place_in_memory(find_arm64_register(base), text ? text + strspn(text, " #") : "",
				argument);
	} else {
		place_in_register(find_arm64_register(text), argument);
	}
}

/* [-]SIZE@PLACE. The oldest notes give no size, and an f after it means floating point. */
static struct probe_argument parse_operand(enum arch arch, char *text)
{
	struct probe_argument argument = { .type = FIELD_WORD, .size = 8 };
	const bool is_signed = *text == '-';
	const char *size = text + is_signed;
	if (*size && strchr("1248", *size) && size[1] == '@') {
		argument.type = is_signed ? FIELD_SIGNED : FIELD_UNSIGNED;
		argument.size = (uint8_t)(*size - '0');
		text += is_signed + 2;
	}
	if (arch == ARCH_X86_64)
		parse_x86_place(text, &argument);
	else if (arch == ARCH_ARM64)
		parse_arm64_place(text, &argument);
	if (argument.place == ARGUMENT_UNAVAILABLE || !operands_is_valid(arch, &argument))
		return (struct probe_argument){ .type = argument.type, .size = 8 };
	return argument;
}

/* Blanks part the operands, except within brackets. */
static size_t operand_length(const char *text)
{
	size_t len = 0;
	for (bool inside = false; text[len] && (inside || text[len] != ' '); len++)
		inside = strchr("[(", text[len]) || (inside && !strchr("])", text[len]));
	return len;
}

void operands_parse(enum arch arch, const char *text, struct probe_site *site)
{
	site->argument_count = 0;
	while (*(text += strspn(text, " ")) && site->argument_count < PROBE_MAX_ARGUMENTS) {
		const size_t len = operand_length(text);
		AUTO_FREE char *operand = xstrndup(text, len);
		site->arguments[site->argument_count++] = parse_operand(arch, operand);
		text += len;
	}
}

static bool is_general_register(enum arch arch, uint8_t reg)
{
	if (arch == ARCH_X86_64)
		return reg <= X86_SP || (reg >= X86_R8 && reg < X86_R8 + 8);
	return arch == ARCH_ARM64 && reg <= ARM64_SP;
}

/* The kernel's copy starts at the stack pointer, so it lacks the red zone below that. */
static bool is_in_stack_copy(enum arch arch, const struct probe_argument *argument)
{
	const int64_t limit = PROBE_MAX_STACK_SIZE - GUESSED_FRAME_SIZE;
	if (!is_general_register(arch, argument->reg) || argument->value > limit)
		return false;
	if (argument->reg == perf_sp_register(arch))
		return argument->value >= 0;
	return argument->reg == (arch == ARCH_X86_64 ? X86_BP : ARM64_FP) &&
	       argument->value >= -limit;
}

bool operands_is_valid(enum arch arch, const struct probe_argument *argument)
{
	const uint8_t size = argument->size;
	if ((size != 1 && size != 2 && size != 4 && size != 8) ||
	    (argument->type != FIELD_WORD && argument->type != FIELD_SIGNED &&
	     argument->type != FIELD_UNSIGNED))
		return false;
	if (argument->place == ARGUMENT_REGISTER)
		return is_general_register(arch, argument->reg) &&
		       (!argument->value || argument->value == 8);
	if (argument->place == ARGUMENT_STACK)
		return is_in_stack_copy(arch, argument);
	return argument->place == ARGUMENT_CONSTANT || argument->place == ARGUMENT_UNAVAILABLE;
}

uint32_t operands_stack_size(enum arch arch, const struct probe_argument *argument)
{
	if (argument->place != ARGUMENT_STACK)
		return 0;
	const uint32_t distance =
		(uint32_t)(argument->value < 0 ? -argument->value : argument->value);
	const uint32_t beyond =
		argument->reg == perf_sp_register(arch) ? argument->size : GUESSED_FRAME_SIZE;
	return (distance + beyond + 7) / 8 * 8;
}
