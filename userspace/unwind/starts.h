/* Where a file's symbols say that functions start. */
#pragma once

#include <glib.h>
#include <libelf.h>

/* Sorted addresses. */
GArray *starts_read(Elf *elf);
gboolean starts_have(GArray *starts, guint64 address);
