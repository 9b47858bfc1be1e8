#include "worker/protocol.h"

#include <limits.h>

#include "worker/message.h"

void wanted_put(GByteArray *message, const Wanted *wanted)
{
	message_put_u8(message, wanted->need);
	message_put_string(message, wanted->build_id);
	message_put_string(message, wanted->link);
	message_put_string(message, wanted->shared_id);
	message_put_string(message, wanted->shared_link);
}

const char *build_id_get(Cursor *cursor)
{
	const char *id = cursor_string(cursor);
	gsize digits = strspn(id, "0123456789abcdef");

	if (!id[digits] && digits % 2 == 0 && digits <= BUILD_ID_MAX_DIGITS)
		return id;
	cursor_fail(cursor);
	return "";
}

Wanted wanted_get(Cursor *cursor)
{
	Wanted wanted = {.need = cursor_u8(cursor)};

	wanted.build_id = build_id_get(cursor);
	wanted.link = cursor_string(cursor);
	wanted.shared_id = build_id_get(cursor);
	wanted.shared_link = cursor_string(cursor);
	if (wanted.need == NEED_NOTHING || wanted.need > NEED_SPLIT || strchr(wanted.link, '/') ||
	    strlen(wanted.link) > NAME_MAX || strlen(wanted.shared_link) > PATH_MAX)
		cursor_fail(cursor);
	return wanted;
}
