/* Who may ask: the holder of the token or, without one, whoever names this host rightly. */
#pragma once

#include <glib.h>

/* The file's contents without surrounding space. */
char *token_read(const char *path, GError **error);
char *token_generate(void);

/* Does an Authorization header, which may be NULL, hold the token, as bearer or as password? */
gboolean access_has_token(const char *token, const char *authorization);

/*
 * Is a Host header, which may be NULL, one that no foreign web page can have pointed at us by DNS?
 * `allowed` lists further names, and may be NULL.
 */
gboolean access_knows_host(char **allowed, const char *header);
