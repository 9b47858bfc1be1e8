/*
 * The unwind rules of one ELF file, of any supported CPU: from .eh_frame, .debug_frame and Go's
 * table, and from the instructions themselves where those say nothing. It opens no file, reads only
 * what a question needs, and trusts none of it. Places are file offsets.
 */
#pragma once

#include "elf/image.h"
#include "unwind/cfi_row.h"
#include "unwind/rule_chunk.h"

typedef struct UnwindTable UnwindTable;

/*
 * Never NULL: a file that cannot be understood has RULE_NONE everywhere. `debug` is the separate
 * debug file, for its .debug_frame, or NULL. Both must outlive the table, which only reads them.
 */
UnwindTable *unwind_table_new(const Image *image, const Image *debug);
/*
 * For code that is in no file. `eh_frame` must outlive the table; it was written to lie at
 * `eh_frame_address`, for code at `code_address`. Offsets count from the start of that code.
 * `machine` is an EM_ constant.
 */
UnwindTable *unwind_table_new_raw(guint16 machine, const void *eh_frame, gsize size,
				  guint64 eh_frame_address, guint64 code_address,
				  guint64 code_size);
void unwind_table_free(UnwindTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UnwindTable, unwind_table_free)

/* At least one row and one rule. Valid until the next call on the table. */
RuleChunk unwind_table_chunk(UnwindTable *table, guint32 chunk);
/* The full row at one place, or NULL. The caller frees it with g_free(). */
CfiRow *unwind_table_row(UnwindTable *table, guint64 offset);
/*
 * The linked addresses, `end` excluded, of the function that covers a place: by its unwind entry,
 * or else by its instructions. The byte before a signal trampoline or a fiber's base stands for it.
 */
gboolean unwind_table_function(UnwindTable *table, guint64 offset, guint64 *start, guint64 *end);
