#include "elf/plt.h"

/* A stub is adrp x16; ldr x17, [x16, #low]; add x16, x16, #low; br x17. */
gboolean plt_slot_arm64(Cursor stubs, guint64 base, guint64 place, guint64 *slot)
{
	for (guint64 back = 0; back < 16 && back <= place; back += 4) {
		guint64 start = place / 4 * 4 - back;
		Cursor code = stubs;

		cursor_seek(&code, start);

		guint32 adrp = cursor_u32(&code), ldr = cursor_u32(&code);

		if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
			continue;

		guint64 pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

		/* The count of pages has 21 bits, and a sign. */
		pages = (pages ^ 1 << 20) - (1 << 20);
		*slot = (((base + start) >> 12) + pages) * 4096 + (guint64)(ldr >> 10 & 0xfff) * 8;
		return TRUE;
	}
	return FALSE;
}
