/* Folded stacks: a line `process;root;...;leaf value` for each. */
#pragma once

#include "format/input.h"
#include "format/report.h"

/* With a base, a line ends in two values: the base's, then the profile's. */
GBytes *folded_write(const Report *report);

/* Not every tool starts a line with a process, so each field is read as a frame. */
Profile *folded_read(Input *input, GError **error);
