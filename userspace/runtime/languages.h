/* How each kind of frame is named and drawn. A runtime's row is in its Runtime. */
#pragma once

#include "profile/profile.h"

typedef struct {
	const char *name;      /* in files: "python" */
	const char *label;     /* for people: "Python" */
	const char *otlp_type; /* OpenTelemetry's profile.frame.type, or NULL */
	guint hue, saturation; /* in degrees and percent */
} Language;

/* The kind of the frame that stands for a process in a call tree. */
#define KIND_PROCESS FRAME_KIND_COUNT

/* `kind` is a FrameKind or KIND_PROCESS. */
const Language *language_of(guint kind);
