#include "record/sandbox/client.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "record/broker/protocol.h"
#include "record/host/workload.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* The main thread asks more often than this, unless it is busy. */
#define MAX_SILENCE_NS (150 * NS_PER_MS)

static _Thread_local int own_socket = -1;
static atomic_uint_fast64_t answered_ns;

void client_use_channel(int socket)
{
	own_socket = socket;
}

static bool call(int socket, const struct message *request, struct message *reply)
{
	if (socket < 0) {
		message_deinit(reply);
		reply->code = ENOTCONN;
		return false;
	}
	if (!channel_send(socket, request) || !channel_receive_reply(socket, reply))
		_exit(EXIT_KREC_FAILED);
	answered_ns = clock_now_ns();
	return !reply->code;
}

bool client_call(const struct message *request, struct message *reply)
{
	return call(own_socket, request, reply);
}

struct error *client_error(struct message *reply)
{
	if (!reply->code)
		return NULL;
	if (reply->payload.len)
		return error_format("%s", buffer_text(&reply->payload));
	return error_errno((int)reply->code,
			   reply->code == EMFILE
				   ? "cannot go on; raise the limit on open files (ulimit -n)"
				   : "the broker refuses");
}

struct error *client_open_channel(struct side_channel_end *ret)
{
	AUTO_MESSAGE struct message reply = { 0 };
	ret->is_open = client_call(&(struct message){ .code = REQUEST_CHANNEL }, &reply);
	ret->socket = message_take_fd(&reply);
	ret->number = ret->is_open ? reply.id : NO_ID;
	return client_error(&reply);
}

void client_close_channel(struct side_channel_end *channel)
{
	if (channel->is_open)
		file_close(&channel->socket);
	channel->is_open = false;
}

uint64_t client_channel_cpu_ns(const struct side_channel_end *channel)
{
	AUTO_MESSAGE struct message reply = { 0 };
	client_call(&(struct message){ .code = REQUEST_PING, .id = channel->number }, &reply);
	return reply.value;
}

void client_keep_pace(const struct side_channel_end *channel)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	if (clock_now_ns() < answered_ns + MAX_SILENCE_NS)
		return;
	AUTO_MESSAGE struct message reply = { 0 };
	pthread_mutex_lock(&lock);
	call(channel->socket, &(struct message){ .code = REQUEST_PING }, &reply);
	pthread_mutex_unlock(&lock);
}
