/* Samples of the CPU as time on the wall clock, to add to waits or to share among threads. */
#pragma once

#include "report/model/profile.h"

/* Whether each of the event's samples stands for a known time on the CPU: a clock, or cycles at a
 * rate. */
bool wall_clock_is_cpu_time(const struct profile *profile, uint32_t event);
/* The first such event, or NO_ID. */
uint32_t wall_clock_cpu_event(const struct profile *profile);
/* That time, for a sample of such an event. */
uint64_t wall_clock_sample_ns(const struct profile *profile, size_t sample);
/*
 * Sets the weight of each of the event's samples to its time, divided by the number of threads that
 * ran meanwhile. They then add up to the time in which anything ran. An idle CPU is no thread.
 */
void wall_clock_share(const struct profile *profile, uint32_t event, uint64_t *weights);
