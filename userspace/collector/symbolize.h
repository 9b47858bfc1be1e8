/* The fourth stage: gives a stack's frames their names, as frames of one profile. */
#pragma once

#include "collector/sample.h"
#include "collector/services.h"

/* Finds the generated code that a sample ran in, which is soon forgotten. FALSE if it must wait. */
gboolean symbolize_generated(const Services *services, const SampleHead *head, ResolvedStack *stack,
			     Urgency urgency);

typedef struct Symbolizer Symbolizer;

/* Borrows both. No other symbolizer may have had `serial`. */
Symbolizer *symbolizer_new(const Services *services, Profile *profile, guint64 serial);
void symbolizer_free(Symbolizer *symbolizer);

/* FALSE if a name is still to come. */
gboolean symbolize(Symbolizer *symbolizer, const SampleHead *head, ResolvedStack *stack,
		   Urgency urgency, NamedStack *named);
