/* What a worker says, which a file that has taken it over could choose. */
#include "object/entry.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	Cursor input = cursor_of(data, size), need = input;
	EntryHeap heap;

	entry_heap_init(&heap);
	wanted_get(&need);

	Entry *entry = entry_new(&heap, &(Entry){.kind = cursor_u8(&input) % ENTRY_BLOCK});
	g_autoptr(GByteArray) question = g_byte_array_new();

	while (cursor_left(&input) && entry->state < ENTRY_ANSWERED) {
		entry_take(&heap, entry, cursor_slice(&input, cursor_u8(&input)), "/bin/app");
		entry_put_question(entry, question);
	}
	if (entry->stretch.first < entry->stretch.last) {
		Entry *block = entry_new(&heap, &(Entry){.kind = ENTRY_BLOCK});

		entry_block_add(&heap, block, entry);
		g_assert(entry_block_find(block, entry->key));
		entry_free(&heap, block);
	}
	entry_free(&heap, entry);
	g_assert(heap.bytes == 0);
	entry_heap_clear(&heap);
	return 0;
}
