/*
 * What a sample carries beside its stack and period. An event declares its fields, and each of its
 * samples holds a value for some of them. A tracepoint's payload, a probe's arguments, a data
 * address, a group's counters and a branch stack are all fields, so views know fields and never
 * particular events. The numbers of the enumerations are stored in recordings: only append.
 */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/kinds.h"

enum {
	FIELDS_MAX = 64,	 /* of one event */
	FIELD_MAX_TEXT = 8192,	 /* bytes of a value; longer ones are cut */
	FIELD_MAX_BRANCHES = 256 /* in one sample */
};

enum field_type {
	FIELD_UNSIGNED = 0,
	FIELD_SIGNED = 1,
	FIELD_WORD = 2, /* a register, which may hold a count, a negative number or a pointer */
	FIELD_ADDRESS = 3,
	FIELD_SYSCALL = 4,  /* its number, and in the upper half the enum arch that numbers it */
	FIELD_DURATION = 5, /* nanoseconds */
	FIELD_COUNTER =
		6, /* how much another event of the group has counted since the last sample */
	FIELD_TEXT = 7,
	FIELD_BYTES = 8,  /* as text, with two hexadecimal digits for each */
	FIELD_SYMBOL = 9, /* a mangled name */
	/* "symbol+0x1c" for the field before it, which is an address. It is shown in its place. */
	FIELD_ADDRESS_NAME = 10,
	FIELD_BRANCHES = 11,	 /* the taken branches, newest first */
	FIELD_ALL_BRANCHES = 12, /* likewise with none filtered out, so code ran straight between */
	FIELD_RESULT = 13,	 /* signed; a negative one may be an errno */
	FIELD_THREAD = 14,	 /* a TID */
	FIELD_STACK = 15,
	FIELD_LOCK = 16, /* an address that JSON too gives by its name, if it has one */
	FIELD_TYPE_COUNT,
};

enum field_storage {
	STORED_NUMBER = 0,
	STORED_TEXT = 1,
	STORED_BRANCHES = 2, /* an event has at most one such field */
	STORED_STACK = 3,    /* its ID, as a number */
	FIELD_STORAGE_COUNT,
};

struct field_traits {
	const char *name; /* of the type, in machine-readable output */
	enum field_storage storage;
	bool is_signed;
	bool is_quantity; /* sums and means of it make sense */
};

extern const struct field_traits field_traits[FIELD_TYPE_COUNT];

/* What a field tells a stranger. Redaction keeps only the classes that it knows to be harmless. */
enum field_class {
	HOLDS_PAYLOAD = 0,  /* anything at all: a text or bytes that no other class describes */
	HOLDS_MEASURE = 1,  /* what any profile shows: a count, a latency, a function's name */
	HOLDS_ARGUMENT = 2, /* a number that a program or the kernel worked with */
	HOLDS_ADDRESS = 3,
	HOLDS_COMM = 4,
	HOLDS_PATH = 5,
	FIELD_CLASS_COUNT,
};

const char *field_class_name(enum field_class disclosure);

/* Which of a system call's narrow arguments came with their sign extended, for printing them so. */
#define FIELD_SIGN_EXTENDED "__sign_extended"

/* Which call a uprobe or its return belongs to: the stack pointer once that call has returned. */
#define FIELD_FRAME "__frame"

/* A wait that is written in parts has this in all but the first. */
#define FIELD_CONTINUES "__continues"

/* Of a waking: 1 if an interrupt did it, and the sample's thread only happened to run. */
#define FIELD_IN_INTERRUPT "__in_interrupt"

struct field {
	const char *name; /* an array's elements are fields of their own, such as "args[2]" */
	enum field_type type;
	enum field_class disclosure;
	uint32_t event; /* whose count a FIELD_COUNTER is */
};

typedef VEC(struct field) field_vec;

enum branch_flag {
	BRANCH_MISPREDICTED = 1,
	BRANCH_PREDICTED = 2,	 /* with neither, the CPU does not say */
	BRANCH_CYCLES_SHIFT = 2, /* above the flags: the cycles since the branch before, or 0 */
};

/* A taken branch. Once interned, it is a stack of two frames, whose leaf is its source. */
struct branch {
	struct raw_frame ends[2]; /* source and target, until it is interned */
	uint32_t stack;		  /* from then on */
	uint32_t flags;
};

/* The values of one sample. All zeros is an empty set. */
struct field_values {
	uint64_t present;	     /* a bit for each field that has a value */
	uint64_t values[FIELDS_MAX]; /* a number, or where a text starts in `texts` */
	struct buffer texts;
	VEC(struct branch) branches;
	/* One field's stack, until it is interned and the value is its ID. The frames are borrowed.
	 */
	struct field_stack {
		const struct raw_frame *frames;
		size_t count;
		enum stack_end end;
		uint32_t field;
	} stack;
};

static inline void field_values_clear(struct field_values *values)
{
	values->present = values->texts.len = values->branches.len = values->stack.count = 0;
}

static inline bool field_values_has(const struct field_values *values, size_t field)
{
	return values->present >> field & 1;
}

static inline void field_values_set(struct field_values *values, size_t field, uint64_t number)
{
	values->present |= UINT64_C(1) << field;
	values->values[field] = number;
}

static inline void field_values_unset(struct field_values *values, size_t field)
{
	values->present &= ~(UINT64_C(1) << field);
}

/* Copies the text, up to `max_len` bytes or its first NUL. It must not lie in `values`. */
void field_values_set_text(struct field_values *values, size_t field, const char *text,
			   size_t max_len);

/* Borrowed until the next text is set. */
static inline const char *field_values_text(const struct field_values *values, size_t field)
{
	return (const char *)values->texts.data + values->values[field];
}

/* Copies the values and the branches, but only borrows the texts. Free just copy->branches. */
void field_values_borrow(struct field_values *copy, const struct field_values *values);
void field_values_deinit(struct field_values *values);

/* Whether it only serves to show another field, and is in no list of an event's fields. */
bool field_is_hidden(const struct field *field);

static inline enum field_storage field_storage_of(const struct field *field)
{
	return field_traits[field->type].storage;
}

/* The number that a stored one stands for, in two's complement if the type is signed. */
static inline uint64_t field_number(enum field_type type, uint64_t value)
{
	return type == FIELD_SYSCALL ? (uint64_t)(int64_t)(int32_t)value : value;
}
