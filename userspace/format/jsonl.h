/* A JSON object for each sample. The first also says, under "recording", what they all share. */
#pragma once

#include "format/input.h"
#include "format/report.h"

GBytes *jsonl_write(const Report *report);

/* Gives PROFILE_TIMED. Lines may have been left out or reformatted, and files joined. */
Profile *jsonl_read(Input *input, GError **error);
