/*
 * Where a verb writes its profile: `-o FILE`, any number of times, and `-o - --format NAME`.
 * Parse with outputs_entries(), call outputs_open() before any work and outputs_write() after it.
 */
#pragma once

#include "format/report.h"

typedef struct Outputs Outputs;

Outputs *outputs_new(void);
void outputs_free(Outputs *outputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outputs, outputs_free)

/* For Options.entries. The list belongs to `outputs`. */
const GOptionEntry *outputs_entries(Outputs *outputs);

/*
 * Checks that each output, or else profile.html, has a format and can be written. It changes no
 * file and leaves none behind.
 */
gboolean outputs_open(Outputs *outputs, GError **error);

/* These hold once the outputs are open. */
ProfileMode outputs_mode(const Outputs *outputs);
gboolean outputs_use_stdout(const Outputs *outputs);
/* Whether any shows pids, tids or labels other than the process. */
gboolean outputs_show_labels(const Outputs *outputs);
gboolean outputs_are_pictures(const Outputs *outputs);
/* Whether `path` names a file that would be replaced. */
gboolean outputs_replace(const Outputs *outputs, const char *path);

/*
 * Replaces each file atomically and says "wrote PATH". An output that fails does not stop the
 * others; the error names each failure.
 */
gboolean outputs_write(Outputs *outputs, const Report *report, GError **error);

/* From now on, a file that exists already is kept, and NAME.EXT is written as NAME.`tag`.EXT. */
void outputs_spare(Outputs *outputs, const char *tag);
