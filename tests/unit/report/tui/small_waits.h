/*
 * A recording of the states of a small made-up program. It starts at 12:00:00 UTC and lasts 105 ms,
 * so that on 80 columns each is 2 ms. Between these waits, in ms, the threads run:
 *
 *   11 front     10-50  in lookup on table_lock, woken by holder in unlock; runnable until 54
 *                60-80  asleep in read_request, woken by sshd 999, which is not recorded
 *                90-96  preempted
 *   12 holder     8-48  uninterruptible in flush, woken by flusher in unlock
 *               52-105  asleep in read_request, to the end
 *   13 flusher    4-40  asleep until a timer; it lives from 4 to 70
 *   14 idler       0-6  asleep, woken by front
 *                7-104  asleep, woken by something unknown
 *
 * Only front has samples of cpu-clock: ten in serve, from 0 to 9 ms.
 */
#pragma once

#include <stddef.h>

/* Each returns a path that lasts as long as the process. The caller frees the text. */
char *small_waits_write(void);
/* Instead, threads that each wait so many times for the lock, and are woken by the next. */
char *small_waits_write_crowd(size_t threads, size_t waits);
/* Instead, the waits as a file without states has them. */
char *small_waits_write_stateless(void);
/* Instead, waits and lives at random, which overlap and contradict each other. */
char *small_waits_write_nonsense(unsigned seed);
