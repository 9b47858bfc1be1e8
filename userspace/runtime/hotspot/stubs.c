#include "runtime/hotspot/stubs.h"

#define MAX_STUBS 2048 /* a JVM has a few hundred */

/* The start of a StubCodeDesc. */
typedef struct {
	guint64 next, group, name, start, end;
} Stub;

void jvm_stubs_init(JvmStubs *stubs, guint64 list)
{
	*stubs = (JvmStubs){list, 0, g_array_new(FALSE, FALSE, sizeof(Stub))};
}

void jvm_stubs_clear(JvmStubs *stubs)
{
	g_array_unref(stubs->known);
}

/* The list only grows, at its head. */
static void read_new(JvmStubs *stubs, const Memory *memory)
{
	guint64 head = stubs->list ? memory_peek(memory, stubs->list, 8) : 0;
	Stub stub;

	if (!head)
		return;
	for (guint64 at = head; at != stubs->head && stubs->known->len < MAX_STUBS;
	     at = stub.next) {
		if (!memory_read(memory, at, &stub, sizeof(stub)))
			break;
		if (at == head && !stub.end)
			head = stub.next; /* it is still being generated */
		g_array_append_val(stubs->known, stub);
	}
	stubs->head = head;
}

guint64 jvm_stubs_find(JvmStubs *stubs, const Memory *memory, guint64 address)
{
	read_new(stubs, memory);
	for (guint i = 0; i < stubs->known->len; i++) {
		const Stub *stub = &g_array_index(stubs->known, Stub, i);

		if (address >= stub->start && address < stub->end)
			return stub->name;
	}
	return 0;
}
