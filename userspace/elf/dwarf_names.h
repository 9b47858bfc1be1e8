/* The full names of the functions that DWARF describes. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>

/* With its namespaces and classes, for C++ and Rust. NULL if it has no name. */
char *dwarf_function_name(Dwarf_Die *function);
