/*
 * The terminal, through ncursesw. That is loaded on use, so that no other verb and no worker pays
 * for it at its start.
 */
#pragma once

#include <glib.h>

typedef struct Terminal Terminal;

/* Fails unless standard input and output are a terminal that can be drawn on. Takes the screen. */
Terminal *terminal_open(GError **error);
/* Gives the screen back as it was. */
void terminal_close(Terminal *terminal);

/* The first of terminal_open()'s checks, which changes nothing. */
gboolean terminal_is_there(GError **error);

/* Keys beside the characters. */
enum {
	TERMINAL_NO_KEY = -1,
	TERMINAL_UP = 0x1000,
	TERMINAL_DOWN,
	TERMINAL_PAGE_UP,
	TERMINAL_PAGE_DOWN,
	TERMINAL_HOME,
	TERMINAL_END,
	TERMINAL_ENTER,
	TERMINAL_BACK,
};

/* Does not wait. A change of size comes as a key that has no meaning. */
int terminal_key(Terminal *terminal);

int terminal_rows(const Terminal *terminal);
int terminal_columns(const Terminal *terminal);

typedef enum {
	STYLE_PLAIN = 0,
	STYLE_BOLD = 1,
	STYLE_DIM = 2,
	STYLE_REVERSE = 4,
} TerminalStyle;

void terminal_erase(Terminal *terminal);
/* Fills `width` columns with any bytes, made harmless, and cut or padded to fit. */
void terminal_put(Terminal *terminal, int row, int column, int width, TerminalStyle style,
		  const char *text);
void terminal_show(Terminal *terminal);
