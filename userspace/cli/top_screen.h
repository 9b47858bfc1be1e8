/* Lays out what `top` shows. */
#pragma once

#include "cli/top_terminal.h"
#include "cli/top_view.h"
#include "collector/collector.h"

typedef struct {
	const char *title;
	const CollectorStats *stats;
	const char *notice;    /* the latest, or NULL */
	const GString *output; /* the command's, or NULL if there is none */
} TopStatus;

/* How many rows of a table fit. */
int top_screen_page(const Terminal *terminal);
/* Scrolls the view to its cursor. */
void top_screen_draw(Terminal *terminal, TopView *view, const TopStatus *status);

/* The first rows of a table of functions, on standard error. */
void top_print(const TopView *view);
