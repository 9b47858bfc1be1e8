/* Keeps the end of what the command prints, while `top` has the screen. */
#pragma once

#include "base/fd.h"
#include "cli/command.h"

typedef struct {
	Fd reader, writer, nothing;
	GString *text;
	guint64 dropped; /* bytes */
} TopOutput;

TopOutput *top_output_new(GError **error);
void top_output_free(TopOutput *output);

/* The command reads nothing, since the keys are ours. */
CommandStreams top_output_streams(const TopOutput *output);
/* Takes in what has arrived, without waiting. */
void top_output_read(TopOutput *output);
/* Writes what is kept to standard output, and forgets it. */
void top_output_flush(TopOutput *output);
