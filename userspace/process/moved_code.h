/*
 * A program may copy its code to anonymous or huge pages, at the address that it had. Such memory
 * stands for the file again once all of its bytes have been found to be the file's.
 */
#pragma once

#include "process/process.h"

/*
 * As mapping_is_generated(), but a mapping with an `original` is settled first, in place. `has_run`
 * says that a sample caught the process in it, so that any copying is over.
 */
Answer moved_code_settle(const Process *process, const Mapping *mapping, gboolean has_run,
			 guint64 now, Urgency urgency);
