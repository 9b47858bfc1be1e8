/* The listening socket. */
#pragma once

#include <glib.h>

typedef struct {
	int fd;		 /* non-blocking, or -1 */
	char *authority; /* HOST:PORT for a link, with the port that was really bound */
	gboolean loopback;
} Listener;

/* Checks the form of HOST:PORT, [IPV6]:PORT, :PORT (every address) or PORT (loopback). */
gboolean listener_check_address(const char *address, GError **error);

gboolean listener_open(Listener *listener, const char *address, GError **error);
void listener_clear(Listener *listener);
