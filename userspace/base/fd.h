/* A descriptor that is closed when its scope ends: `g_auto(Fd) fd = open(...)`. */
#pragma once

#include <glib.h>
#include <unistd.h>

typedef int Fd;

static inline void fd_close(Fd *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fd, fd_close)
