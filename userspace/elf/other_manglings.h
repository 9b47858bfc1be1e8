/* The linker names that OCaml and Cython make up. Each function is NULL or 0 for any other name. */
#pragma once

#include <glib.h>

/* `camlShop__Cart.total_271` is `Shop.Cart.total`. */
char *ocaml_demangle(const char *name);
/* How much of a name is left without the number at its end, which an anonymous function keeps. */
gsize ocaml_stem_length(const char *name);

/* `__pyx_pf_4shop_4Cart_2total` is `shop.Cart.total`. */
char *cython_demangle(const char *name);
