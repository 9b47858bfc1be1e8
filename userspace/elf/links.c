#include "elf/links.h"

#include <limits.h>

#include "elf/note.h"

gboolean image_has_dwarf(const Image *image)
{
	return image_section_named(image, ".debug_info") ||
	       image_section_named(image, ".zdebug_info");
}

const char *image_debug_link(const Image *image, guint32 *crc)
{
	Cursor link = image_section_bytes(image, image_section_named(image, ".gnu_debuglink"));
	const char *name = cursor_string(&link);

	cursor_bytes(&link, -cursor_offset(&link) % 4);
	*crc = cursor_u32(&link);
	return link.failed || strchr(name, '/') || strlen(name) > NAME_MAX ? "" : name;
}

const char *image_shared_link(const Image *image, char **build_id)
{
	Cursor link = image_section_bytes(image, image_section_named(image, ".gnu_debugaltlink"));
	const char *path = cursor_string(&link);

	if (!cursor_left(&link) || strlen(path) > PATH_MAX)
		return NULL;
	*build_id = note_hex(link);
	return path;
}

/* UPX leaves no sections, and ends the file with a header of its own and one more word. */
gboolean image_is_packed(const Image *image)
{
	const gsize trailer = 36;

	return image->size > trailer && !elf_nextscn(image->elf, NULL) &&
	       !memcmp(image->bytes + image->size - trailer, "UPX!", 4);
}
