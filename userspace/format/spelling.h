/* How a function is told from others of its name. A spelling depends on that function alone. */
#pragma once

#include "format/call_tree.h"

/* What follows the name in a table: "shop/billing.py:12", "libc.so.6, malloc.c:3281", or "". */
char *spelling_of_place(const TreeFunction *function);

/*
 * A frame of a folded line, without its suffix: "run (shop/billing.py:12)" in a language whose
 * names do not say where they are from, and otherwise the name. Control characters are kept.
 */
char *spelling_in_folded(const TreeFunction *function);
/* Takes such a spelling apart, if the key's name is one. `texts` gets the parts. */
void spelling_parse_folded(FunctionKey *key, GStringChunk *texts);
