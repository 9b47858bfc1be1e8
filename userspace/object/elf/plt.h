/* Names for the stubs through which a binary calls functions of other files. */
#pragma once

#include "object/elf/image.h"

typedef struct {
	const char *name; /* the linker name of the function that is called, or NULL */
	guint64 resolver; /* without one, the address of the file's own ifunc */
} PltTarget;

gboolean plt_target(const Image *image, guint64 address, PltTarget *target);

/* For each CPU: the address of the slot that the stub at `code`, linked at `address`, jumps by. */
gboolean plt_slot_x86_64(Cursor code, guint64 address, guint64 *slot);
