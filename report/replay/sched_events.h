/*
 * Makes waits from the scheduler's tracepoints, as `perf sched record` takes them, by the same
 * state machine as krec's. They become the event off-cpu, and the time between them the event
 * on-cpu.
 */
#pragma once

#include "report/replay/builder.h"

/*
 * For an input whose samples are named and in time order. Returns whether it has added any: it does
 * not if the input has waits already, or lacks sched_switch.
 */
bool sched_events_derive(struct builder *builder);
