/* Messages between the broker and the worker, over a socket. Either end may find the other gone. */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"

/* All zeros is an empty one. protocol.h says what the members mean. */
struct message {
	uint32_t code; /* an enum request; in a reply, 0 or an errno with any reason as its payload
			*/
	uint32_t id;
	uint64_t value;
	uint64_t extent;
	struct buffer payload;
	bool has_fd; /* only a reply can */
	int fd;
};

void message_deinit(struct message *message);
#define AUTO_MESSAGE CLEANUP(message_deinit)
/* Takes over the descriptor. Returns 0, or errno if it is -1. */
int message_put_fd(struct message *message, int fd);
/* The descriptor, now the caller's, or -1. */
int message_take_fd(struct message *message);
/* Moves an error's text into a reply, and returns its code. Returns 0 for NULL. */
int message_put_error(struct message *message, struct error *error);
/* Copies a payload that must be of exactly this size. */
MUST_USE bool message_read(const struct message *message, void *out, size_t size);

/* Returns 0 or an errno. */
MUST_USE int channel_open(int ret_sockets[2]);
MUST_USE bool channel_send(int socket, const struct message *message);
/* These replace *ret, and use its memory again. They fail with errno EMSGSIZE if it is too large.
 */
MUST_USE bool channel_receive_request(int socket, struct message *ret);
MUST_USE bool channel_receive_reply(int socket, struct message *ret);
