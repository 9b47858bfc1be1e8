/* The label, with the value "true", of the last live set of a process that the OOM killer took. */
#pragma once

#define LABEL_OOM_KILLED "oom_killed"
