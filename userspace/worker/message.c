#include "worker/message.h"

#include <errno.h>
#include <sys/socket.h>

typedef union {
	struct cmsghdr header;
	char space[CMSG_SPACE(MESSAGE_MAX_FDS * sizeof(int))];
} Control;

void descriptors_add(Descriptors *descriptors, Fd fd)
{
	if (fd >= 0 && descriptors->length < MESSAGE_MAX_FDS)
		descriptors->fds[descriptors->length++] = fd;
	else
		fd_close(&fd);
}

void descriptors_clear(Descriptors *descriptors)
{
	while (descriptors->length)
		fd_close(&descriptors->fds[--descriptors->length]);
}

gssize socket_send(int socket, const void *bytes, gsize size, const int *fds, guint fd_count)
{
	/* Confined workers may not call sendmsg(), which could name an address. */
	if (!fd_count)
		return TEMP_FAILURE_RETRY(send(socket, bytes, size, MSG_NOSIGNAL));

	Control control = {.space = {0}};
	struct msghdr message = {
		.msg_iov = &(struct iovec){(void *)bytes, size},
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_SPACE(fd_count * sizeof(int)),
	};

	control.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(control.space + CMSG_LEN(0), fds, fd_count * sizeof(int));
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

gssize socket_receive(int socket, void *bytes, gsize size, Descriptors *descriptors)
{
	Control control;
	struct msghdr message = {
		.msg_iov = &(struct iovec){bytes, size},
		.msg_iovlen = 1,
		.msg_control = descriptors ? &control : NULL,
		.msg_controllen = descriptors ? sizeof(control) : 0,
	};
	gssize got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));

	if (got <= 0 || !descriptors || !CMSG_FIRSTHDR(&message) ||
	    control.header.cmsg_type != SCM_RIGHTS)
		return got;
	for (gsize at = CMSG_LEN(0); at < control.header.cmsg_len; at += sizeof(int)) {
		int fd;

		memcpy(&fd, control.space + at, sizeof(fd));
		descriptors_add(descriptors, fd);
	}
	return got;
}

Fd fd_queue_pack(const Descriptors *files)
{
	int ends[2];

	if (!files->length || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -1;
	if (socket_send(ends[0], "", 1, files->fds, files->length) != 1)
		fd_close(&ends[1]);
	close(ends[0]);
	return ends[1];
}

void fd_queue_unpack(int fd_queue, Descriptors *files)
{
	socket_receive(fd_queue, &(char){0}, 1, files);
}

GByteArray *message_new(guint8 type)
{
	GByteArray *message = g_byte_array_sized_new(256);

	message_put_u32(message, 0);
	message_put_u8(message, type);
	return message;
}

void message_put_string(GByteArray *message, const char *text)
{
	message_put(message, text ? text : "", text ? strlen(text) + 1 : 1);
}

void message_close_part(GByteArray *message, guint start)
{
	guint32 size = message->len - start - sizeof(size);

	memcpy(message->data + start, &size, sizeof(size));
}

gboolean message_send(int socket, GByteArray *message, const int *fds, guint fd_count)
{
	message_close_part(message, 0);
	for (gsize done = 0; done < message->len;) {
		gssize sent = socket_send(socket, message->data + done, message->len - done, fds,
					  done ? 0 : fd_count);

		if (sent <= 0)
			return FALSE;
		done += sent;
	}
	return TRUE;
}

InboxState inbox_fill(Inbox *inbox, int socket, gboolean take_descriptors)
{
	const gsize head = sizeof(inbox->size);

	for (;;) {
		guint8 *to = (guint8 *)&inbox->size + MIN(inbox->filled, head);
		gsize missing = head - inbox->filled;

		if (inbox->filled >= head) {
			if (!inbox->size || inbox->size > MESSAGE_MAX_BYTES)
				return INBOX_CLOSED;
			if (!inbox->bytes)
				inbox->bytes = g_malloc(inbox->size);
			to = inbox->bytes + (inbox->filled - head);
			missing = inbox->size - (inbox->filled - head);
		}
		if (!missing)
			return INBOX_FULL;

		gssize got = socket_receive(socket, to, missing,
					    take_descriptors ? &inbox->descriptors : NULL);

		if (got <= 0)
			return got < 0 && errno == EAGAIN ? INBOX_WAITING : INBOX_CLOSED;
		inbox->filled += got;
	}
}

void inbox_clear(Inbox *inbox)
{
	g_free(inbox->bytes);
	descriptors_clear(&inbox->descriptors);
	*inbox = (Inbox){0};
}
