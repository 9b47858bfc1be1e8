#include "runtime/tls.h"

#include "base/machine.h"

#define MAX_MODULES 65536

/* Its loader is mapped from the start, and the news of its library may have yet to come. */
static gboolean uses_glibc(const Process *process)
{
	for (const Mapping *at = space_after(process->space, 0); at;
	     at = space_after(process->space, at->end))
		if (at->object && (strstr(object_path(at->object), "/libc.so.6") ||
				   strstr(object_path(at->object), "/ld-linux") ||
				   strstr(object_path(at->object), "/ld-2.") ||
				   strstr(object_path(at->object), "/libc-2.")))
			return TRUE;
	return FALSE;
}

static Attach in_module(const Process *process, guint64 module, gint64 offset,
			struct tls_place *place)
{
	gboolean is_musl = !uses_glibc(process);

	*place = (struct tls_place){offset, module, 8, is_musl ? 8 : 16};
	if (HOST_MACHINE == EM_AARCH64)
		place->table = is_musl ? -8 : 0;
	if (HOST_MACHINE == EM_PPC64) {
		place->table = -0x7008;
		place->offset -= is_musl ? 0x8000 : 0;
	}
	return module && module < MAX_MODULES ? ATTACH_DONE : ATTACH_LATER;
}

static Attach at_offset(gint64 offset, struct tls_place *place)
{
	*place = (struct tls_place){.offset = offset};
	return offset && offset > -TLS_MAX_OFFSET && offset < TLS_MAX_OFFSET ? ATTACH_DONE
									     : ATTACH_LATER;
}

Attach tls_locate(const RuntimeSubject *subject, const TlsSymbol *variable, struct tls_place *place)
{
	const Process *process = subject->process;
	guint64 slot = subject->bias + variable->slot;
	gint64 words[2];

	if (variable->kind == TLS_FIXED)
		return at_offset(variable->offset, place);
	if (!process_read(process, slot, words, variable->kind == TLS_DESCRIPTOR ? 16 : 8))
		return ATTACH_LATER;
	if (variable->kind == TLS_OFFSET_SLOT)
		return at_offset(words[0], place);
	if (variable->kind == TLS_MODULE_SLOT)
		return in_module(process, words[0], variable->offset, place);
	/* A descriptor's argument is an offset, or else points to a module and an offset. */
	if (at_offset(words[1], place) == ATTACH_DONE)
		return ATTACH_DONE;
	return process_read(process, words[1], words, sizeof(words)) && words[1] == variable->offset
		       ? in_module(process, words[0], words[1], place)
		       : ATTACH_LATER;
}

Attach tls_locate_slot(const RuntimeSubject *subject, guint64 slot, struct tls_place *place)
{
	guint64 first;

	/* A module's index, or a descriptor's function, is 0 until the loader has come to it. */
	if (!process_read(subject->process, subject->bias + slot, &first, sizeof(first)))
		return ATTACH_LATER;
	return in_module(subject->process, first != 0, 0, place);
}

Attach tls_locate_export(const RuntimeSubject *subject, const char *name, struct tls_place *place)
{
	TlsSymbol variable;
	Answer answer = object_tls(subject->object, name, &variable);

	if (answer == ANSWER_READY)
		return tls_locate(subject, &variable, place);
	return answer == ANSWER_PENDING ? ATTACH_WAITING
	       : answer == ANSWER_NONE	? ATTACH_FAILED
					: ATTACH_LATER;
}
