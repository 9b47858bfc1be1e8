/*
 * Names are chosen by workloads. These append one, which must be valid UTF-8, so that it stays
 * text: it cannot end a line, drive a terminal, reorder what is around it or open a tag.
 */
#pragma once

#include <glib.h>

/* Each unsafe character becomes '?'. */
void escape_plain(GString *out, const char *text);
/* The same, for an element's content or an attribute. */
void escape_xml(GString *out, const char *text);
/* A quoted string that loses nothing and holds no '<'. */
void escape_json(GString *out, const char *text);
