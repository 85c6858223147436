/* Profiles made up from a few lines of text, for the tests of whatever reads one. */
#pragma once

#include "report/model/profile.h"

/* A profile with one finished input, "test.krec" from host "box", and one event, cpu-clock. */
struct profile *synthetic_create(void);
/* Later threads, objects and samples belong to the new input. */
void synthetic_add_input(struct profile *profile, const char *host);
uint32_t synthetic_add_event(struct profile *profile, const char *name, enum event_unit unit);
/* Finds or adds a thread. PID 0 is idle. */
uint32_t synthetic_thread(struct profile *profile, const char *comm, uint32_t pid, uint32_t tid);

/*
 * Finds or adds a frame: "[OBJECT!]FUNCTION[>INLINED]...[+OFFSET]". The object is "app" unless
 * named; "[kernel]", "[bpf]" and "[jit]" are what they say, and other names in brackets are
 * modules. A frame with inlined functions has lines, in "FUNCTION.c".
 */
uint32_t synthetic_frame(struct profile *profile, const char *text);
/* Frames with ';' between, outermost first. A leading ';' gives END_NO_RULE, else END_COMPLETE. */
uint32_t synthetic_stack(struct profile *profile, const char *text);

struct synthetic_sample {
	uint32_t thread;
	uint32_t stack;
	uint16_t cpu;
	uint16_t event;
	uint64_t period; /* 0 for a millisecond */
};

/* Adds `count` samples, each a millisecond after the last. An input's first is at its start_ns. */
void synthetic_add_samples(struct profile *profile, struct synthetic_sample sample, size_t count);
/* Likewise, for thread "app" (PID 100) on CPU 0. */
void synthetic_add(struct profile *profile, const char *stack, size_t count);

/*
 * Random stacks over that many functions of several objects, recursion included, in 16 threads on
 * 4 CPUs and with uneven periods. There are about three stack nodes for each sample.
 */
struct profile *synthetic_random(uint64_t seed, size_t functions, size_t samples);
