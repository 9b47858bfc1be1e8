#include "elf/plt.h"

static gboolean skip(Cursor *code, const char *bytes)
{
	gsize size = strlen(bytes);

	return cursor_left(code) >= size && !memcmp(code->at, bytes, size) &&
	       cursor_bytes(code, size);
}

static gboolean decode(Cursor code, guint64 base, guint64 start, guint64 *slot)
{
	cursor_seek(&code, start);
	skip(&code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
	if (skip(&code, "\x41\xbb"))	 /* mold's mov $index, %r11d */
		cursor_bytes(&code, 4);
	skip(&code, "\xf2");	      /* bnd */
	if (!skip(&code, "\xff\x25")) /* jmp *slot(%rip) */
		return FALSE;

	gint32 distance = (gint32)cursor_u32(&code);

	*slot = base + cursor_offset(&code) + distance;
	return !code.failed;
}

gboolean plt_slot_x86_64(Cursor stubs, guint64 base, guint64 place, guint64 *slot)
{
	/* A stub has 8 or 16 bytes, and not every linker says which. */
	return decode(stubs, base, place / 8 * 8, slot) ||
	       decode(stubs, base, place / 16 * 16, slot);
}
