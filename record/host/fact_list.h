/* The facts that a recording states about its machine and itself. */
#pragma once

#include "libcommon/base/vec.h"

struct fact {
	char *key;
	char *value;
};

typedef VEC(struct fact) fact_list;

PRINTF_LIKE(3, 4) void fact_list_add(fact_list *facts, const char *key, const char *format, ...);
/* Appends host, kernel, CPU, memory and mitigations. */
void fact_list_add_machine(fact_list *facts);
void fact_list_deinit(fact_list *facts);
