/* Spells the methods of an assembly: Shop.Basket<T>+Line::Total<TPrice>. */
#pragma once

#include "assembly/metadata.h"

/* The row of the type that defines a method, or 0. */
guint32 method_owner(const Metadata *metadata, guint32 method);

/*
 * NULL if there is no such method. The body of an async method or an iterator, which the compiler
 * has moved to a type of its own, gets that method's name.
 */
char *method_name(const Metadata *metadata, guint32 method);
