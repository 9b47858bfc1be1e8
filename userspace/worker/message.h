/* Messages on a Unix stream socket: a u32 size, a type byte and the rest, with descriptors. */
#pragma once

#include "base/cursor.h"
#include "base/fd.h"

#define MESSAGE_MAX_BYTES (8 << 20)
#define MESSAGE_MAX_FDS 16

typedef struct {
	Fd fds[MESSAGE_MAX_FDS];
	guint length;
} Descriptors;

/* Takes `fd` over. One that is negative, or that there is no room for, is dropped. */
void descriptors_add(Descriptors *descriptors, Fd fd);
void descriptors_clear(Descriptors *descriptors);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Descriptors, descriptors_clear)

/* sendmsg() and recvmsg(). Descriptors that arrive are added; with NULL they are never opened. */
gssize socket_send(int socket, const void *bytes, gsize size, const int *fds, guint fd_count);
gssize socket_receive(int socket, void *bytes, gsize size, Descriptors *descriptors);

/* A socket with the files waiting in it, or -1. */
Fd fd_queue_pack(const Descriptors *files);
void fd_queue_unpack(int fd_queue, Descriptors *files);

GByteArray *message_new(guint8 type);

static inline void message_put(GByteArray *message, const void *bytes, gsize size)
{
	g_byte_array_append(message, bytes, size);
}

#define message_put_u8(message, value) message_put(message, &(guint8){value}, 1)
#define message_put_u32(message, value) message_put(message, &(guint32){value}, 4)
#define message_put_u64(message, value) message_put(message, &(guint64){value}, 8)

/* NULL counts as "". */
void message_put_string(GByteArray *message, const char *text);
/* Fills in the u32 at `start` with the number of bytes that follow it. */
void message_close_part(GByteArray *message, guint start);

/* FALSE unless all of it was sent. */
gboolean message_send(int socket, GByteArray *message, const int *fds, guint fd_count);

/* A message that is arriving. Start with zeros. */
typedef struct {
	guint32 size, filled; /* `filled` counts the bytes of `size` too */
	guint8 *bytes;
	Descriptors descriptors;
} Inbox;

typedef enum {
	INBOX_WAITING, /* the socket does not block, and has no more for now */
	INBOX_FULL,
	INBOX_CLOSED,
} InboxState;

InboxState inbox_fill(Inbox *inbox, int socket, gboolean take_descriptors);
void inbox_clear(Inbox *inbox);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inbox, inbox_clear)

static inline Cursor inbox_cursor(const Inbox *inbox)
{
	return cursor_of(inbox->bytes, inbox->size);
}
