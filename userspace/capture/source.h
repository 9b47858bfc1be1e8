/* One stream of samples: an event, opened on the whole scope, with a BPF program attached. */
#pragma once

#include "capture/programs.h"
#include "capture/sampling.h"
#include "capture/scope.h"
#include "profile/profile.h"

typedef struct Source Source;

/* Opens nothing yet. */
Source *source_new(const char *name, const Sampling *sampling, GError **error);
void source_free(Source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)

/* Starts sampling, or starts again on a scope that has changed. Records will carry `id`. */
gboolean source_start(Source *source, guint id, Programs *programs, Scope *scope, GError **error);
void source_stop(Source *source);

const Event *source_event(const Source *source);
