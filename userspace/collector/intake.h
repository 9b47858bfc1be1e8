/* The first stage: finds a record's process, and fixes its labels, time and weight. */
#pragma once

#include "collector/sample.h"
#include "collector/services.h"

/* A copy of the record. NULL, with `head` untouched, if a rule leaves its process out. */
RawStack *intake(const Services *services, const struct sample_record *record, gsize size,
		 SampleHead *head);
