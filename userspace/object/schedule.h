/* Gives tasks to workers, and takes in their replies. */
#pragma once

#include "object/state.h"

/* Gives work to the workers that are free. */
void schedule_run(Objects *objects);
/* Gives parked tasks another chance. */
void schedule_tidy(Objects *objects);
