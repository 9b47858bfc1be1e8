/* The full names of the functions that one DWARF unit describes. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>

typedef struct DwarfNames DwarfNames;

DwarfNames *dwarf_names_new(Dwarf_Die *unit);
void dwarf_names_free(DwarfNames *names);

/* Takes note of a function or an inlined call that has code. All come before any name is got. */
void dwarf_names_add(DwarfNames *names, Dwarf_Die *function);
/*
 * With its namespaces and classes, for C++ and Rust; "" if it has no name. Where two of the unit's
 * functions would have one name, it has their parameters or else their first line.
 */
const char *dwarf_names_get(DwarfNames *names, Dwarf_Die *copy);

/* Which to show for a function that both the symbol table and DWARF name. Either may be "". */
const char *dwarf_names_choose(const char *symbol, const char *described, const char *file);
