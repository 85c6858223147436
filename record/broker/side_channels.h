/*
 * Further channels from the worker, for requests that only read. Each is served by a thread of its
 * own, so a process or a file system that hangs holds up one channel and nothing else.
 */
#pragma once

#include "record/broker/grants.h"

struct side_channels;

/* The grants are borrowed. */
struct side_channels *side_channels_create(const struct grants *grants);
/* Once the worker has gone. False if a thread still hangs, and may yet use the grants. */
MUST_USE bool side_channels_destroy(struct side_channels *channels);

/* Answers REQUEST_CHANNEL and REQUEST_PING, on the broker's main thread. 0 or an errno. */
int side_channels_open(struct side_channels *channels, struct message *reply);
int side_channels_ping(const struct side_channels *channels, const struct message *request,
		       struct message *reply);
