/*
 * A confined worker that builds one binary's index, and is then ended. A file that took it over
 * could spoil no index but its own.
 */
#include <malloc.h>
#include <poll.h>
#include <sys/vfs.h>
#include <time.h>

#include "elf/index_build.h"
#include "worker/binary.h"
#include "worker/worker.h"

/* It rests for so many times as long as it works. A low priority means nothing to other cgroups. */
#define REST_FACTOR 3
/* Of the file system's free space, each of its two files takes no more than one part in so many. */
#define DISK_PARTS 4

static void rest(void)
{
	static clock_t rested;
	clock_t worked = clock() - rested;

	rested += worked;
	poll(NULL, 0, (int)(worked / (CLOCKS_PER_SEC / 1000) * REST_FACTOR));
}

static gboolean build(Binary *binary, int part, int scratch)
{
	struct statfs disk = {0};

	fstatfs(part, &disk);

	guint64 room = disk.f_bavail * disk.f_bsize / DISK_PARTS;
	g_autoptr(DebugInfo) info =
		debug_info_new(binary_dwarf_holder(binary), binary->shared, scratch,
			       MIN(room, INDEXER_FILE_BYTES), &(Cause){0});

	return info && debug_index_build(info, part, room, rest);
}

/* What it needs next. NEED_NOTHING if it has failed. */
static Need take_step(Binary **binary, AskFlags flags, Need met, const Descriptors *files)
{
	if (met == NEED_INDEX_PART)
		return files->length == 2 && build(*binary, files->fds[0], files->fds[1])
			       ? NEED_INDEX_DONE
			       : NEED_NOTHING;
	if (*binary) {
		binary_supply(*binary, files);
	} else {
		Image *image = files->length ? image_map(files->fds[0], &(Cause){0}) : NULL;

		if (!image)
			return NEED_NOTHING;
		*binary = binary_new(image, ROLE_INDEXER, flags);
	}
	return (*binary)->need ?: met == NEED_INDEX ? NEED_INDEX_PART : NEED_NOTHING;
}

static GByteArray *reply_to(Binary **binary, Cursor request, const Descriptors *files)
{
	cursor_bytes(&request, 1); /* its type */

	AskFlags flags = cursor_u8(&request);
	Need need = take_step(binary, flags, cursor_u8(&request), files);

	if (!need)
		return message_new(REPLY_FAILED);
	/* Another smolder has built it meanwhile. */
	if (need == NEED_INDEX_PART && (*binary)->index && debug_index_is_sound((*binary)->index))
		return message_new(REPLY_ANSWERS);

	Wanted wanted = binary_wanted(*binary);
	GByteArray *reply = message_new(REPLY_NEED);

	wanted.need = need;
	wanted_put(reply, &wanted);
	return reply;
}

void indexer_serve(void)
{
	/* They keep the index locked while it is given its final name. */
	g_auto(Descriptors) files = {0};
	Binary *binary = NULL;

	mallopt(M_MMAP_THRESHOLD, 128 << 10);
	for (;;) {
		g_auto(Inbox) request = {0};

		if (inbox_fill(&request, WORKER_SOCKET, TRUE) != INBOX_FULL)
			break;
		descriptors_clear(&files);
		if (request.descriptors.length)
			fd_queue_unpack(request.descriptors.fds[0], &files);

		g_autoptr(GByteArray) reply = reply_to(&binary, inbox_cursor(&request), &files);

		if (!message_send(WORKER_SOCKET, reply, NULL, 0))
			break;
	}
	binary_free(binary);
}
