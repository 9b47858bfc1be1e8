/* Messages for the user, none of which is given twice. */
#pragma once

#include <glib.h>

typedef struct Notices Notices;

/* `say` may be NULL. */
Notices *notices_new(void (*say)(void *context, const char *message), void *context);
void notices_free(Notices *notices);

void notices_say(Notices *notices, const char *message);
