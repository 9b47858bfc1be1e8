/*
 * Source text for the viewer. A workload, or whoever wrote a profile, chooses the paths that frames
 * name, and the page gets shared. So a file is read only if it lies below a folder that the user
 * named, by no link and no hidden name, has the extension of source code, and could be read by the
 * user who typed the command; for root itself, by anybody.
 */
#pragma once

#include <glib.h>

typedef struct SourceText SourceText;

/* Each text is `DIR`, or `PREFIX=DIR` for paths that were recorded as PREFIX/... */
SourceText *source_text_open(char **texts, GError **error);
void source_text_free(SourceText *sources);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceText, source_text_free)

/* The lines of the file that a frame names, as valid UTF-8; or NULL. */
char **source_text_read(SourceText *sources, const char *path);

/* How many files source_text_read() has given. */
guint source_text_found(const SourceText *sources);
