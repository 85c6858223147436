/*
 * Opens the perf map or the jitdump of a sampled process, from inside its namespaces. The worker
 * first attaches to the process, and the broker then holds its /tmp: a map is often written as the
 * process exits.
 */
#pragma once

#include "record/broker/grants.h"

struct jit_grants *jit_grants_create(void);
void jit_grants_destroy(struct jit_grants *jits);

grant_function jit_grants_attach;
grant_function jit_grants_open;
grant_function jit_grants_release;
