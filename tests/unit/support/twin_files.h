/* Two programs that differ in one name, for tests of which file an object stands for. */
#pragma once

#include "tests/unit/support/naming.h"

/* Builds `one` and `two`, which differ in the name at the offset that is returned. */
static inline guint64 build_twins(const Naming *naming)
{
	naming_run(naming, "for name in one two; do gcc -O1 -DHOT=$name $W/inlines.c -o $name"
			   " -Wl,--build-id=uuid; done;"
			   "cp one probe");

	Object *probe = naming_open(naming, "probe");
	guint64 offset = naming_offset(naming, probe, "one");

	object_unref(probe);
	return offset;
}

static inline void assert_name(const Naming *naming, Object *object, guint64 offset,
			       const char *name)
{
	g_assert_cmpstr(naming_name(naming, object, offset), ==, name);
}

static inline void assert_unnamed(const Naming *naming, Object *object, guint64 offset,
				  const char *file)
{
	g_autofree char *name = g_strdup_printf("%s+0x%zx", file, (gsize)offset);

	assert_name(naming, object, offset, name);
}
