#include "cli/agent_notify.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/fd.h"

struct Notifier {
	Fd socket; /* held, so that running out of descriptors does not look like a hang */
	struct sockaddr_un address;
	socklen_t address_size;
	struct event *watchdog;
};

static void notify(const Notifier *notifier, const char *message)
{
	sendto(notifier->socket, message, strlen(message), MSG_DONTWAIT | MSG_NOSIGNAL,
	       (const struct sockaddr *)&notifier->address, notifier->address_size);
}

static void on_watchdog(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *notifier)
{
	notify(notifier, "WATCHDOG=1");
}

static gint64 number_in(const char *variable)
{
	return g_ascii_strtoll(g_getenv(variable) ?: "", NULL, 10);
}

Notifier *notifier_new(struct event_base *base)
{
	const char *path = g_getenv("NOTIFY_SOCKET") ?: "";
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	if ((*path != '/' && *path != '@') || strlen(path) >= sizeof(address.sun_path))
		return NULL;
	g_strlcpy(address.sun_path, path, sizeof(address.sun_path));
	if (*path == '@')
		address.sun_path[0] = '\0';

	Notifier *notifier = g_new(Notifier, 1);
	gint64 interval = number_in("WATCHDOG_USEC") / 3, watched = number_in("WATCHDOG_PID");

	*notifier = (Notifier){socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), address,
			       offsetof(struct sockaddr_un, sun_path) + strlen(path),
			       event_new(base, -1, EV_PERSIST, on_watchdog, notifier)};
	if (interval > 0 && (!watched || watched == getpid()))
		event_add(notifier->watchdog,
			  &(struct timeval){interval / G_USEC_PER_SEC, interval % G_USEC_PER_SEC});
	notify(notifier, "READY=1");
	return notifier;
}

void notifier_free(Notifier *notifier)
{
	if (!notifier)
		return;
	notify(notifier, "STOPPING=1");
	event_free(notifier->watchdog);
	fd_close(&notifier->socket);
	g_free(notifier);
}
