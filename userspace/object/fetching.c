#include "object/fetching.h"

void needs_set(FileNeeds *needs, const Wanted *wanted)
{
	needs->need = wanted->need;
	g_byte_array_set_size(needs->wanted, 0);
	wanted_put(needs->wanted, wanted);
}

Role need_role(Need need)
{
	return need_is_download(need) ? ROLE_DOWNLOADER : ROLE_OPENER;
}

gboolean fetching_start(Worker *worker, PoolJob job, const Object *object, const FileNeeds *needs,
			const IndexKey *key)
{
	g_autoptr(GByteArray) request = message_new(REQUEST_FETCH);
	FileFacts facts = object->facts;
	int fds[2];
	guint fd_count = 0;

	facts.has_root = !need_is_download(needs->need) && object->root;
	facts.has_handle = !need_is_download(needs->need) && object->handle >= 0;
	if (facts.has_root)
		fds[fd_count++] = root_fd(object->root);
	if (facts.has_handle)
		fds[fd_count++] = object->handle;
	message_put(request, needs->wanted->data, needs->wanted->len);
	message_put(request, &facts, sizeof(facts));
	message_put(request, key, sizeof(*key));
	message_put_string(request, object->path);
	return worker_give(worker, job, request, fds, fd_count);
}

gboolean fetching_take(Cursor *reply, Descriptors *descriptors, FetchedFiles *files)
{
	Cause cause = cursor_u8(reply);
	const guint8 *identity = cursor_bytes(reply, sizeof(files->identity));
	const guint8 *key = cursor_bytes(reply, sizeof(files->key));

	*files = (FetchedFiles){.cause = cause, .index = cursor_u8(reply), .fd = -1};
	if (!identity || !key || reply->failed)
		return FALSE;
	memcpy(&files->identity, identity, sizeof(files->identity));
	memcpy(&files->key, key, sizeof(files->key));
	if (descriptors->length)
		files->fd = g_steal_fd(&descriptors->fds[0]);
	return TRUE;
}
