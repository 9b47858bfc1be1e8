/* The HTTP connection to one destination. It belongs to one thread at a time. */
#pragma once

#include "push/destination.h"
#include "push/libcurl.h"

typedef struct Client Client;

/* All is borrowed. A request ends within a second of `cancel` being set, atomically. */
Client *client_new(const Libcurl *curl, const Destination *destination, const gint *cancel,
		   GError **error);
void client_free(Client *client);

/* One attempt. The verdict's reason is fit for a log. */
Verdict client_post(Client *client, GBytes *body);
/* The same for a GET with these encoded parameters. `reply` brings two empty strings to fill. */
Verdict client_get(Client *client, const char *parameters, gsize max_body, Reply *reply);
