/* The first stage: finds a record's process, and fixes its labels, time and weight. */
#pragma once

#include "collector/sample.h"
#include "collector/services.h"

/* A copy of the record. NULL, with `head` untouched, if a rule leaves its process out. */
RawStack *intake(const Services *services, const struct sample_record *record, gsize size,
		 SampleHead *head);

/* A head for a process as it is now, when there is no sample of it. The caller sets its source. */
gboolean intake_unsampled(const Services *services, pid_t pid, SampleHead *head);
