/* The map from a method's machine code to its IL, which .NET's JIT and its precompiler both write.
 */
#pragma once

#include "base/cursor.h"

#define IL_UNKNOWN G_MAXUINT32
/* As many bytes as il_map_size() may read. */
#define IL_MAP_HEADER_MAX 24

/* Steps over the header of a method's debug information, to the map, and returns the map's size. */
guint32 il_map_size(Cursor *header);

/* The IL offset of an offset in the code, or IL_UNKNOWN. From .NET 10 on, a map `is_packed`. */
guint32 il_map_find(Cursor map, gboolean is_packed, guint32 offset);
