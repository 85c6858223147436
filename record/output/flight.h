/* The flight recorder's memory: the last stretch of a run, compressed, to be played into a sink. */
#pragma once

#include "record/output/sink.h"

#define FLIGHT_BUDGET (128 * MIB)

struct flight;

struct flight *flight_create(uint64_t window_ns, size_t budget);
void flight_destroy(struct flight *flight);

/* As their namesakes in sink.h. */
void flight_add_sample(struct flight *flight, const struct observation *observation);
void flight_add_count(struct flight *flight, enum counter counter, uint64_t time_ns,
		      uint64_t count);
void flight_add_poke(struct flight *flight, uint32_t serial, const struct text_poke *poke);
void flight_add_exit(struct flight *flight, uint32_t process_serial, uint64_t time_ns);

/* Where a recording that ends at end_ns starts. Later than the window's start if memory ran out. */
uint64_t flight_start_ns(const struct flight *flight, uint64_t end_ns);
/* Plays what it holds from start_ns on. */
MUST_USE struct error *flight_play(struct flight *flight, uint64_t start_ns, struct sink *sink);
