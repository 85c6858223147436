/*
 * Closing the last event of a tracepoint, or any event of a probe, waits tens of milliseconds for
 * the kernel's readers: half a minute for syscalls:*. The recording is complete by then, so a child
 * takes that wait, and krec exits at once.
 */
#pragma once

#include "libcommon/base/vec.h"

/*
 * If the descriptors are many, starts a confined child that holds them and nothing else, and ends
 * when krec does. The caller still closes its own. No other thread may be running.
 */
void closer_start(u32_vec *fds);
