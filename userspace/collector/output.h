/* Names a sample's frames and adds it to a profile. */
#pragma once

#include "collector/jit_frames.h"
#include "collector/pending.h"
#include "kernel/names.h"

/* What all outputs share. */
typedef struct {
	KernelNames *kernel;
	guint32 kernel_epoch; /* changes when kernel code is loaded or unloaded */
	JitFrames *jit;
	gboolean keeps_addresses, shows_plumbing;
	guint64 serial; /* the last that an output was given */
} Naming;

typedef struct Output Output;

/* Borrows both. */
Output *output_new(Naming *naming, Profile *profile);
void output_free(Output *output);

/* How good a name must be. */
typedef enum {
	PATIENCE_FULL = URGENCY_NONE,  /* with all the debug information that there is */
	PATIENCE_BASIC = URGENCY_SOON, /* the symbol table's will do */
	PATIENCE_NONE = URGENCY_NOW,
} Patience;

/* Finds the generated code that a sample ran in, which is soon forgotten. FALSE if it must wait. */
gboolean output_pin(Output *output, Pending *pending, Patience patience);

/* FALSE, with nothing added, if a name is still to come. */
gboolean output_add(Output *output, Pending *pending, const Event *event, Patience patience);
