/* The order of the mappings in a pprof file that we write. */
#pragma once

#include "pprof.pb-c.h"

/* pprof takes the first mapping for the program: the one on most stacks that is no library. */
void pprof_put_program_first(Pprof__Profile *file);
