#include "runtime/hotspot/aarch64_entries.h"

#include "bpf/runtime/hotspot_aarch64_words.h"

#define MAX_PROLOGUE 1024	    /* bytes; they have about 250 */
#define CODE_LINK 0x910143fd	    /* add x29, sp, #80 */
#define CODE_SAVE_SENDER 0xa90403ff /* stp xzr, xn, [sp, #64] */

void jvm_aarch64_note_entry(struct hotspot_layout *walker, const Memory *memory, guint64 start,
			    guint64 end)
{
	guint64 linked = 0;
	guint index = 0;

	while (index < HOTSPOT_FRAMED_ENTRIES && walker->framed[index].end)
		index++;
	if (index == HOTSPOT_FRAMED_ENTRIES)
		return;
	for (guint64 at = start; at < end && at - start < MAX_PROLOGUE; at += 4) {
		guint32 word = memory_peek(memory, at, 4);

		if (word == CODE_LINK)
			linked = at + 4;
		if (linked && word == (CODE_SAVE_SENDER | a64_second(word) << 10)) {
			walker->framed[index].linked = linked - walker->entries_start;
			walker->framed[index].whole = at + 4 - walker->entries_start;
			walker->framed[index].end = end - walker->entries_start;
			walker->sender_register = a64_second(word);
			return;
		}
	}
}
