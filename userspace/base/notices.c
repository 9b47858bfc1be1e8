#include "base/notices.h"

/* Workloads can vary a message, by a path or a version, and must not fill the log that way. */
#define MAX_NOTICES 256

struct Notices {
	void (*say)(void *context, const char *message);
	void *context;
	GHashTable *said;
};

Notices *notices_new(void (*say)(void *context, const char *message), void *context)
{
	Notices notices = {say, context,
			   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};

	return g_memdup2(&notices, sizeof(notices));
}

void notices_free(Notices *notices)
{
	if (notices)
		g_hash_table_unref(notices->said);
	g_free(notices);
}

void notices_say(Notices *notices, const char *message)
{
	if (notices->say && g_hash_table_size(notices->said) < MAX_NOTICES &&
	    g_hash_table_add(notices->said, g_strdup(message)))
		notices->say(notices->context, message);
}
