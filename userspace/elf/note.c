#include "elf/note.h"

#include <elf.h>

#include "elf/facts.h"

static void skip_padding(Cursor *notes, guint64 alignment)
{
	cursor_bytes(notes, MIN(-cursor_offset(notes) % alignment, cursor_left(notes)));
}

gboolean note_next(Cursor *notes, guint64 alignment, Note *note)
{
	guint32 owner_size = cursor_u32(notes);
	guint32 content_size = cursor_u32(notes);

	alignment = alignment == 8 ? 8 : 4;
	note->type = cursor_u32(notes);
	note->owner = cursor_slice(notes, owner_size);
	skip_padding(notes, alignment);
	note->content = cursor_slice(notes, content_size);
	skip_padding(notes, alignment);
	return !notes->failed;
}

gboolean note_is(const Note *note, const char *owner, guint32 type)
{
	Cursor name = note->owner;

	return note->type == type && g_str_equal(cursor_string(&name), owner);
}

char *note_hex(Cursor id)
{
	GString *hex = g_string_new("");

	while (cursor_left(&id) && cursor_left(&id) <= BUILD_ID_MAX_DIGITS / 2)
		g_string_append_printf(hex, "%02x", cursor_u8(&id));
	return g_string_free(hex, FALSE);
}

char *note_find_build_id(Cursor notes, guint64 alignment)
{
	Note note;

	for (guint i = 0; i < 64 && note_next(&notes, alignment, &note); i++)
		if (note_is(&note, "GNU", NT_GNU_BUILD_ID))
			return note_hex(note.content);
	return NULL;
}
