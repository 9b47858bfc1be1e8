#include "worker/fetch.h"

static gboolean parse(const Inbox *request, Fetch *fetch)
{
	Cursor cursor = inbox_cursor(request);
	MessageType type = cursor_u8(&cursor);
	const Descriptors *descriptors = &request->descriptors;

	fetch->wanted = wanted_get(&cursor);

	const guint8 *facts = cursor_bytes(&cursor, sizeof(fetch->facts));
	const guint8 *key = cursor_bytes(&cursor, sizeof(fetch->key));

	fetch->path = cursor_string(&cursor);
	if (type != REQUEST_FETCH || cursor.failed || !facts || !key)
		return FALSE;
	memcpy(&fetch->facts, facts, sizeof(fetch->facts));
	memcpy(&fetch->key, key, sizeof(fetch->key));
	if (descriptors->length != (guint)fetch->facts.has_root + fetch->facts.has_handle)
		return FALSE;
	fetch->root = fetch->facts.has_root ? descriptors->fds[0] : -1;
	fetch->handle = fetch->facts.has_handle ? descriptors->fds[descriptors->length - 1] : -1;
	return TRUE;
}

static void add_to_key(Fetch *fetch)
{
	g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
	gsize size = sizeof(fetch->key.bytes);

	if (fetch->wanted.need > NEED_BINARY)
		g_checksum_update(digest, fetch->key.bytes, sizeof(fetch->key.bytes));
	for (guint i = 0; i < fetch->found.length; i++) {
		FileIdentity identity = {0};

		identity_read(fetch->found.fds[i], &identity);
		/* Those files are our own, and libdebuginfod touches them each time. */
		if (need_is_download(fetch->wanted.need))
			identity.changed = 0;
		g_checksum_update(digest, (const guint8 *)&identity, sizeof(identity));
	}
	g_checksum_get_digest(digest, fetch->key.bytes, &size);
}

static gboolean reply(Fetch *fetch)
{
	gboolean failed = !fetch->found.length && fetch->wanted.need <= NEED_BINARY;
	g_autoptr(GByteArray) message = message_new(failed ? REPLY_FAILED : REPLY_FETCHED);
	g_auto(Fd) fd = !failed && fetch->wanted.need == NEED_HANDLE
				? g_steal_fd(&fetch->found.fds[0])
				: fd_queue_pack(&fetch->found);

	/* If closing stalls, it should be on this request's time. */
	descriptors_clear(&fetch->found);
	message_put_u8(message, fetch->cause);
	message_put(message, &fetch->facts.identity, sizeof(fetch->facts.identity));
	message_put(message, &fetch->key, sizeof(fetch->key));
	message_put_u8(message, fetch->index);
	return message_send(WORKER_SOCKET, message, &fd, fd >= 0);
}

void fetch_serve(void (*find)(Fetch *fetch))
{
	for (;;) {
		g_auto(Inbox) request = {0};
		Fetch fetch = {.cause = CAUSE_NONE};

		if (inbox_fill(&request, WORKER_SOCKET, TRUE) != INBOX_FULL ||
		    !parse(&request, &fetch))
			return;
		find(&fetch);
		if (fetch.found.length && fetch.wanted.need < NEED_INDEX)
			add_to_key(&fetch);
		descriptors_clear(&request.descriptors);
		if (!reply(&fetch))
			return;
	}
}
