/* The flight recorder's memory: the last stretch of a run, compressed, to be played into a sink. */
#pragma once

#include "record/output/sink.h"

#define FLIGHT_BUDGET (128 * MIB)

struct flight;

struct flight *flight_create(uint64_t window_ns, size_t budget);
void flight_destroy(struct flight *flight);

/* The way in. */
struct sink *flight_input(struct flight *flight);

/* Where a recording that ends at end_ns starts. Later than the window's start if memory ran out. */
uint64_t flight_start_ns(const struct flight *flight, uint64_t end_ns);
/* Plays what it holds from start_ns on. */
void flight_play(struct flight *flight, uint64_t start_ns, struct sink *sink);
