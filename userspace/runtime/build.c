#include "runtime/build.h"

Attach runtime_find_symbols(Object *object, const char *const *names, guint count, Symbol *symbols)
{
	Attach progress = ATTACH_DONE;

	for (guint i = 0; i < count; i++) {
		Answer answer = object_export(object, names[i], &symbols[i]);

		if (answer == ANSWER_PENDING || answer == ANSWER_FAILED)
			progress = answer == ANSWER_PENDING ? ATTACH_WAITING : ATTACH_LATER;
		if (answer != ANSWER_READY)
			symbols[i] = (Symbol){0};
	}
	return progress;
}

Attach runtime_find_build(const RuntimeSubject *subject, BuildReader read, void *build, gsize size,
			  GError **error)
{
	NameKey key = {0, object_id(subject->object)};
	const void *known = name_cache_find(subject->names, key);
	Attach result = known ? ATTACH_DONE : read(subject, build, error);

	if (known)
		memcpy(build, known, size);
	else if (result == ATTACH_DONE)
		name_cache_add(subject->names, key, g_memdup2(build, size), size, g_free);
	return result;
}

void runtime_revise_build(const RuntimeSubject *subject, const void *build, gsize size)
{
	void *known = name_cache_find(subject->names, (NameKey){0, object_id(subject->object)});

	if (known)
		memcpy(known, build, size);
}
