#include "cli/top_terminal.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <dlfcn.h>
#include <unistd.h>
#include <wchar.h>

#include "base/error.h"
#include "format/escape.h"

#define ESCAPE 27
#define ESCAPE_DELAY 25 /* milliseconds in which the rest of an arrow's sequence must follow */
#define CONTROL(letter) ((letter) - '@')
#define ELLIPSIS "..."

/* clang-format off */
#define CURSES_SYMBOLS(X) \
	X(newterm) X(endwin) X(delscreen) X(stdscr) X(tigetstr) X(cbreak) X(noecho) X(keypad) \
	X(nodelay) X(set_escdelay) X(curs_set) X(wgetch) X(getmaxx) X(getmaxy) X(werase) \
	X(wattrset) X(mvwaddstr) X(wrefresh) X(clearok)
/* clang-format on */

#define CURSES_MEMBER(name) __typeof__(name) *(name);

struct Terminal {
	CURSES_SYMBOLS(CURSES_MEMBER)
	SCREEN *screen;
	WINDOW *window;
};

gboolean terminal_is_there(GError **error)
{
	return (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)) ||
	       error_usage(error,
			   "top needs a terminal, and standard %s is none: for a table in a file "
			   "or a pipe, use `smolder record -d 5s -o - --format txt`",
			   isatty(STDOUT_FILENO) ? "input" : "output");
}

/* The library stays loaded. */
static gboolean load(Terminal *terminal, GError **error)
{
	void *library = dlopen("libncursesw.so.6", RTLD_LAZY | RTLD_LOCAL);
	gboolean found = library != NULL;

#define FIND(name) found = found && (terminal->name = dlsym(library, #name));
	CURSES_SYMBOLS(FIND)
	return found ||
	       error_failed(error, "top needs ncursesw (Debian's libncursesw6): %s", dlerror());
}

Terminal *terminal_open(GError **error)
{
	g_autofree Terminal *terminal = g_new0(Terminal, 1);

	if (!terminal_is_there(error) || !load(terminal, error))
		return NULL;
	terminal->screen = terminal->newterm(NULL, stdout, stdin);
	if (!terminal->screen || !terminal->tigetstr("cup")) {
		if (terminal->screen)
			terminal_close(g_steal_pointer(&terminal));
		(void)error_failed(error,
				   "cannot draw on a terminal of type \"%s\": set TERM to one that "
				   "this host knows, such as xterm",
				   g_getenv("TERM") ?: "");
		return NULL;
	}
	terminal->window = *terminal->stdscr;
	terminal->cbreak();
	terminal->noecho();
	terminal->keypad(terminal->window, TRUE);
	terminal->nodelay(terminal->window, TRUE);
	terminal->set_escdelay(ESCAPE_DELAY);
	terminal->curs_set(0);
	return g_steal_pointer(&terminal);
}

void terminal_close(Terminal *terminal)
{
	if (!terminal)
		return;
	terminal->endwin();
	terminal->delscreen(terminal->screen);
	g_free(terminal);
}

int terminal_key(Terminal *terminal)
{
	static const struct {
		int curses, key;
	} keys[] = {
		{ERR, TERMINAL_NO_KEY},		 {KEY_UP, TERMINAL_UP},
		{KEY_DOWN, TERMINAL_DOWN},	 {KEY_PPAGE, TERMINAL_PAGE_UP},
		{KEY_NPAGE, TERMINAL_PAGE_DOWN}, {KEY_HOME, TERMINAL_HOME},
		{KEY_END, TERMINAL_END},	 {'\n', TERMINAL_ENTER},
		{KEY_ENTER, TERMINAL_ENTER},	 {KEY_RIGHT, TERMINAL_ENTER},
		{KEY_LEFT, TERMINAL_BACK},	 {KEY_BACKSPACE, TERMINAL_BACK},
		{ESCAPE, TERMINAL_BACK},
	};
	int key = terminal->wgetch(terminal->window);

	if (key == CONTROL('L'))
		terminal->clearok(terminal->window, TRUE);
	for (guint i = 0; i < G_N_ELEMENTS(keys); i++)
		if (keys[i].curses == key)
			return keys[i].key;
	return key;
}

int terminal_rows(const Terminal *terminal)
{
	return terminal->getmaxy(terminal->window);
}

int terminal_columns(const Terminal *terminal)
{
	return terminal->getmaxx(terminal->window);
}

void terminal_erase(Terminal *terminal)
{
	terminal->werase(terminal->window);
}

/* Appends as much as fits, and takes its width from `*room`. FALSE if some is left. */
static gboolean append_fitting(GString *out, const char *text, int *room)
{
	for (; *text; text = g_utf8_next_char(text)) {
		gunichar character = g_utf8_get_char(text);
		int width = wcwidth((wchar_t)character);

		if (ABS(width) > *room)
			return FALSE;
		g_string_append_unichar(out, width < 0 ? '?' : character);
		*room -= ABS(width);
	}
	return TRUE;
}

void terminal_put(Terminal *terminal, int row, int column, int width, TerminalStyle style,
		  const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	g_autoptr(GString) safe = g_string_new(""), cells = g_string_new("");
	int room = width = MIN(width, terminal_columns(terminal) - column);

	escape_plain(safe, valid);
	if (!append_fitting(cells, safe->str, &room) && width > (int)strlen(ELLIPSIS)) {
		room = width - (int)strlen(ELLIPSIS);
		append_fitting(g_string_truncate(cells, 0), safe->str, &room);
		g_string_append(cells, ELLIPSIS);
	}
	g_string_append_printf(cells, "%*s", MAX(room, 0), "");
	terminal->wattrset(terminal->window, (int)((style & STYLE_BOLD ? A_BOLD : 0) |
						   (style & STYLE_DIM ? A_DIM : 0) |
						   (style & STYLE_REVERSE ? A_REVERSE : 0)));
	terminal->mvwaddstr(terminal->window, row, column, cells->str);
}

void terminal_show(Terminal *terminal)
{
	terminal->wrefresh(terminal->window);
}
