#include "record/broker/side_channels.h"

#include "libcommon/base/file.h"
#include "record/broker/protocol.h"
#include "record/host/thread.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/socket.h>

/* Each job that the worker abandons keeps one. */
enum {
	MAX_CHANNELS = 80
};

struct side_channel {
	const struct grants *grants;
	struct thread thread;
	int socket;
	atomic_bool is_over;
};

struct side_channels {
	const struct grants *grants;
	struct side_channel slots[MAX_CHANNELS];
};

struct side_channels *side_channels_create(const struct grants *grants)
{
	struct side_channels *channels = xcalloc(1, sizeof(*channels));
	channels->grants = grants;
	return channels;
}

bool side_channels_destroy(struct side_channels *channels)
{
	for (size_t i = 0; channels && i < MAX_CHANNELS; i++) {
		struct side_channel *channel = &channels->slots[i];
		if (!channel->thread.running)
			continue;
		shutdown(channel->socket, SHUT_RDWR);
		if (!thread_join_briefly(&channel->thread))
			return false;
		file_close(&channel->socket);
	}
	free(channels);
	return true;
}

static void serve(void *context)
{
	struct side_channel *channel = context;
	AUTO_MESSAGE struct message request = { 0 };
	while (channel_receive_request(channel->socket, &request)) {
		AUTO_MESSAGE struct message reply = { 0 };
		if (request.code != REQUEST_PING)
			reply.code = (uint32_t)grants_answer(channel->grants, &request, &reply);
		if (!channel_send(channel->socket, &reply))
			break;
	}
	shutdown(channel->socket, SHUT_RDWR);
	channel->is_over = true;
}

static struct side_channel *find_free_slot(struct side_channels *channels)
{
	for (size_t i = 0; i < MAX_CHANNELS; i++) {
		struct side_channel *channel = &channels->slots[i];
		if (channel->thread.running && channel->is_over) {
			thread_join(&channel->thread);
			file_close(&channel->socket);
		}
		if (!channel->thread.running)
			return channel;
	}
	return NULL;
}

int side_channels_open(struct side_channels *channels, struct message *reply)
{
	struct side_channel *channel = find_free_slot(channels);
	int sockets[2];
	const int errnum = channel ? channel_open(sockets) : EMFILE;
	if (errnum)
		return message_put_error(
			reply,
			error_errno(errnum,
				    "cannot start; raise the limit on open files (ulimit -n)"));
	channel->grants = channels->grants;
	channel->socket = sockets[0];
	channel->is_over = false;
	struct error *error = thread_start(&channel->thread, THREAD_FILES, serve, channel);
	if (error) {
		file_close(&sockets[0]);
		file_close(&sockets[1]);
		return message_put_error(reply, error);
	}
	reply->id = (uint32_t)(channel - channels->slots);
	return message_put_fd(reply, sockets[1]);
}

int side_channels_ping(const struct side_channels *channels, const struct message *request,
		       struct message *reply)
{
	if (request->id < MAX_CHANNELS && !channels->slots[request->id].is_over)
		reply->value = thread_cpu_ns(&channels->slots[request->id].thread);
	return 0;
}
