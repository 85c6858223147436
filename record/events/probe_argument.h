/*
 * A value that a probe's sample carries: an argument of the probed function or of a USDT probe, or
 * a return value. The kernel knows nothing of these. It copies registers and a little of the stack,
 * and this says where among them the value is.
 */
#pragma once

#include "libcommon/base/fields.h"
#include "libcommon/base/vec.h"
#include "libcommon/linux/perf_record.h"

enum argument_place {
	ARGUMENT_UNAVAILABLE,
	ARGUMENT_CONSTANT, /* `value` itself */
	ARGUMENT_REGISTER, /* `reg`, shifted right by `value` bits */
	ARGUMENT_STACK,	   /* in memory at `reg` + `value`, if the copy of the stack holds that */
	ARGUMENT_SUM,	   /* `reg` + `value` */
};

struct probe_argument {
	char name[8]; /* arg1 and so on, retval, or FIELD_FRAME */
	enum field_type type;
	enum argument_place place;
	uint8_t size; /* 1, 2, 4 or 8 bytes */
	uint8_t reg;  /* as perf numbers them */
	int64_t value;
};

typedef VEC(struct probe_argument) probe_argument_vec;

/* A FIELD_SIGNED is extended to 64 bits. False if this sample does not hold the value. */
bool probe_argument_read(const struct probe_argument *argument, const struct perf_layout *layout,
			 const struct perf_sample *sample, uint64_t *ret);
