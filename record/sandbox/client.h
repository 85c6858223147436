/*
 * The worker's end of its channels to the broker. A thread sends its requests on its own channel,
 * and they fail if it has none. If the broker has gone, the worker exits.
 */
#pragma once

#include "record/broker/channel.h"

/* All zeros is one that is not open. */
struct side_channel_end {
	bool is_open;
	int socket;
	uint32_t number;
};

/* Gives the calling thread its channel, or none for -1. The main thread's is the first. */
void client_use_channel(int socket);
/* These three are for the main thread. */
MUST_USE struct error *client_open_channel(struct side_channel_end *ret);
void client_close_channel(struct side_channel_end *channel);
/* The CPU time that the broker has spent on that channel. It waits while the broker is stopped. */
uint64_t client_channel_cpu_ns(const struct side_channel_end *channel);

/* Replaces *reply, and returns whether the request succeeded. The request's payload is borrowed. */
bool client_call(const struct message *request, struct message *reply);
/* The reason in a reply, or NULL if it succeeded. */
MUST_USE struct error *client_error(struct message *reply);

/*
 * Whoever stops krec with a signal stops only the broker, and means both. Threads that make no
 * requests call this, and wait here meanwhile. They can share the channel.
 */
void client_keep_pace(const struct side_channel_end *channel);
