#include "serve/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/error.h"
#include "base/fd.h"

#define BACKLOG 128

typedef struct addrinfo AddressList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressList, freeaddrinfo)

static gboolean split_address(const char *address, char **host, const char **port, GError **error)
{
	const char *colon = strrchr(address, ':');
	g_autofree char *name = colon ? g_strndup(address, colon - address) : g_strdup("127.0.0.1");
	gboolean bracketed = *name == '[' && g_str_has_suffix(name, "]");

	*port = colon ? colon + 1 : address;
	if (!g_ascii_string_to_unsigned(*port, 10, 0, G_MAXUINT16, NULL, NULL) ||
	    (!bracketed && strpbrk(name, ":/[]")))
		return error_usage(error,
				   "\"%s\" is no address to listen on; write HOST:PORT, as in "
				   "127.0.0.1:7717 or [::1]:7717",
				   address);
	*host = bracketed ? g_strndup(name + 1, strlen(name) - 2) : g_steal_pointer(&name);
	return TRUE;
}

gboolean listener_check_address(const char *address, GError **error)
{
	g_autofree char *host = NULL;
	const char *port;

	return split_address(address, &host, &port, error);
}

/* Returns a descriptor, or minus an errno. */
static int listen_at(const AddressList *place)
{
	g_auto(Fd) fd = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const int on = 1, off = 0;

	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	if (place->ai_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
	if (bind(fd, place->ai_addr, place->ai_addrlen) || listen(fd, BACKLOG))
		return -errno;
	return g_steal_fd(&fd);
}

/* Like listen_at(). IPv4 goes first, since that is what most clients make of "localhost". */
static int listen_on(const char *host, const char *port)
{
	const AddressList hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
	g_autoptr(AddressList) places = NULL;

	if (getaddrinfo(host, port, &hints, &places))
		return -EADDRNOTAVAIL;
	for (const AddressList *place = places; place; place = place->ai_next)
		if (place->ai_family == AF_INET)
			return listen_at(place);
	return listen_at(places);
}

static void describe(Listener *listener)
{
	struct sockaddr_storage bound = {0};
	socklen_t size = sizeof(bound);
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	getsockname(listener->fd, (struct sockaddr *)&bound, &size);
	getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	listener->loopback = g_str_has_prefix(host, "127.") || g_str_equal(host, "::1");
	if (g_str_equal(host, "0.0.0.0") || g_str_equal(host, "::"))
		g_strlcpy(host, g_get_host_name(), sizeof(host));
	listener->authority = g_strdup_printf(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

gboolean listener_open(Listener *listener, const char *address, GError **error)
{
	g_autofree char *host = NULL;
	const char *port;

	if (!split_address(address, &host, &port, error))
		return FALSE;

	int fd = listen_on(*host ? host : "::", port);

	if (fd == -EAFNOSUPPORT && !*host)
		fd = listen_on("0.0.0.0", port);
	if (fd < 0)
		return error_failed(error, "cannot listen on %s: %s; %s", address, g_strerror(-fd),
				    fd == -EADDRINUSE
					    ? "is another agent running? If not, use --listen"
					    : "choose another address with --listen");
	listener->fd = fd;
	describe(listener);
	return TRUE;
}

void listener_clear(Listener *listener)
{
	fd_close(&listener->fd);
	g_clear_pointer(&listener->authority, g_free);
}
