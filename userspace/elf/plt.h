/* Names for the stubs through which a binary calls functions of other files. */
#pragma once

#include "elf/image.h"

typedef struct {
	const char *name; /* the linker name of the function that is called, or NULL */
	guint64 resolver; /* without one, the address of the file's own ifunc */
} PltTarget;

gboolean plt_target(const Image *image, guint64 address, PltTarget *target);
/* Whether stubs may lie around an address. */
gboolean plt_may_hold(const Image *image, guint64 address);

/*
 * For each CPU: the address of the slot that a stub jumps by. `stubs` is a section that is linked
 * at `base`, and `place` is an offset into it.
 */
gboolean plt_slot_x86_64(Cursor stubs, guint64 base, guint64 place, guint64 *slot);
gboolean plt_slot_arm64(Cursor stubs, guint64 base, guint64 place, guint64 *slot);
/* PowerPC's stubs lie among the functions. */
gboolean plt_slot_ppc64le(const Image *image, guint64 address, guint64 *slot);
