/* Copies of the pages of code that were last read from processes, which may since have ended. */
#pragma once

#include "base/cursor.h"
#include "process/process.h"

typedef struct CodePages CodePages;

CodePages *code_pages_new(void);
void code_pages_free(CodePages *pages);

/*
 * The bytes from `address` on: at least 16, if they can be read. They were read no earlier than
 * `since`, unless that is no longer possible. Valid until the next call.
 */
Cursor code_pages_at(CodePages *pages, const Process *process, guint64 address, guint64 since,
		     guint64 now);
