/* Finds the language runtime in a process, by the symbols of the files that it maps. */
#pragma once

#include "collector/notices.h"
#include "runtime/runtime.h"

typedef struct Attachments Attachments;

/* `names` are the runtimes to look for, or NULL for all. */
Attachments *attachments_new(char **names, Notices *notices, GError **error);
void attachments_free(Attachments *attachments);

typedef struct {
	const Runtime *runtime;
	void *state;
	struct runtime_entry entry;
} Attachment;

/* Says that the process has mapped a file, which may be a runtime. */
void attachments_note_file(Process *process);

/* Looks further, if there is cause. ANSWER_READY if that has just attached a runtime. */
Answer attachments_examine(Attachments *attachments, Process *process, guint64 now);

/* Whether a runtime of this kind is attached; pending while the search has yet to show that. */
Answer attachments_has(const Process *process, enum runtime_kind kind);

/* NULL unless a runtime is attached. It belongs to the process. */
Attachment *attachment_of(const Process *process);
