#include "record/broker/channel.h"

#include "libcommon/base/file.h"
#include "record/broker/protocol.h"

#include <errno.h>
#include <sys/socket.h>

struct header {
	uint32_t code;
	uint32_t id;
	uint64_t value;
	uint64_t extent;
	uint64_t size;
};

union control {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

void message_deinit(struct message *message)
{
	file_close(&(int){ message_take_fd(message) });
	buffer_deinit(&message->payload);
	*message = (struct message){ 0 };
}

int message_put_fd(struct message *message, int fd)
{
	message->has_fd = fd >= 0;
	message->fd = fd;
	return fd < 0 ? errno ?: EBADF : 0;
}

int message_take_fd(struct message *message)
{
	const int fd = message->has_fd ? message->fd : -1;
	message->has_fd = false;
	return fd;
}

int message_put_error(struct message *message, struct error *error)
{
	if (!error)
		return 0;
	const int errnum = error->errnum ?: EIO;
	message->payload.len = 0;
	buffer_put_text(&message->payload, error->message);
	error_destroy(error);
	return errnum;
}

bool message_read(const struct message *message, void *out, size_t size)
{
	if (message->payload.len != size)
		return false;
	memcpy(out, message->payload.data, size);
	return true;
}

int channel_open(int ret_sockets[2])
{
	return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ret_sockets) ? errno : 0;
}

static void advance(struct iovec *part, size_t *done)
{
	const size_t size = MIN(*done, part->iov_len);
	if (size)
		*part = (struct iovec){ (uint8_t *)part->iov_base + size, part->iov_len - size };
	*done -= size;
}

bool channel_send(int socket, const struct message *message)
{
	struct header header = { message->code, message->id, message->value, message->extent,
				 message->payload.len };
	struct iovec parts[] = { { &header, sizeof(header) },
				 { message->payload.data, message->payload.len } };
	union control control = { .room = { 0 } };
	control.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(int)),
					   .cmsg_level = SOL_SOCKET,
					   .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(&control.header), &message->fd, sizeof(int));
	struct msghdr whole = { .msg_iov = parts,
				.msg_iovlen = ARRAY_SIZE(parts),
				.msg_control = &control,
				.msg_controllen = message->has_fd ? sizeof(control) : 0 };
	while (parts[0].iov_len || parts[1].iov_len) {
		const ssize_t sent = sendmsg(socket, &whole, MSG_NOSIGNAL);
		if (sent < 0 && errno == EINTR)
			continue;
		if (sent < 0)
			return false;
		size_t done = (size_t)sent;
		advance(&parts[0], &done);
		advance(&parts[1], &done);
		whole.msg_controllen = 0;
	}
	return true;
}

/* Without a message to take it, the kernel drops any descriptor that comes along. */
static bool receive_all(int socket, void *out, size_t size, struct message *takes_fd)
{
	for (struct iovec part = { out, size }; part.iov_len;) {
		union control control;
		struct msghdr whole = { .msg_iov = &part,
					.msg_iovlen = 1,
					.msg_control = &control,
					.msg_controllen = takes_fd ? sizeof(control) : 0 };
		const ssize_t got = recvmsg(socket, &whole, MSG_CMSG_CLOEXEC);
		if (got < 0 && errno == EINTR)
			continue;
		if (got <= 0) {
			errno = EPIPE;
			return false;
		}
		if (takes_fd && whole.msg_controllen >= CMSG_LEN(sizeof(int))) {
			takes_fd->has_fd = true;
			memcpy(&takes_fd->fd, CMSG_DATA(&control.header), sizeof(int));
		} else if (takes_fd && whole.msg_flags & MSG_CTRUNC) {
			takes_fd->code = EMFILE;
		}
		advance(&part, &(size_t){ (size_t)got });
	}
	return true;
}

static bool receive(int socket, struct message *ret, bool is_reply)
{
	file_close(&(int){ message_take_fd(ret) });
	*ret = (struct message){ .payload = { ret->payload.data, 0, ret->payload.cap } };
	struct header header;
	if (!receive_all(socket, &header, sizeof(header), is_reply ? ret : NULL))
		return false;
	if (!is_reply && header.size > PROTOCOL_MAX_REQUEST_SIZE) {
		errno = EMSGSIZE;
		return false;
	}
	ret->code = ret->code ?: header.code;
	ret->id = header.id;
	ret->value = header.value;
	ret->extent = header.extent;
	return !header.size ||
	       receive_all(socket, buffer_extend(&ret->payload, header.size), header.size, NULL);
}

bool channel_receive_request(int socket, struct message *ret)
{
	return receive(socket, ret, false);
}

bool channel_receive_reply(int socket, struct message *ret)
{
	return receive(socket, ret, true);
}
