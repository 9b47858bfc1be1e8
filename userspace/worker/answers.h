/* A reader's answers to the questions about one binary. */
#pragma once

#include "worker/binary.h"

/* A REPLY_ANSWERS to the first of these questions: as many as fit in its size and its time. */
/* NULL if the first question has made the binary need another file. */
GByteArray *answers_for(Binary *binary, Cursor questions);
