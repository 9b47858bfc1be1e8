/* The order of the mappings in a pprof file that we write. */
#pragma once

#include <glib.h>

#include "pprof.pb-c.h"

/* By a mapping's id. */
typedef struct {
	guint32 samples; /* whose stacks pass through it */
	guint32 last_user;
} MappingUse;

/* pprof takes the first mapping for the program: the one on most stacks that is no library. */
void pprof_put_program_first(Pprof__Profile *file, const MappingUse *uses);
