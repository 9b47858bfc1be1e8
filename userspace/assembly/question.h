/* What can be asked about the .NET code in a file. */
#pragma once

#include <glib.h>

/* The name of code that belongs to no method, and only passes calls on. */
#define DOTNET_STUB_NAME "[.NET stub]"

typedef struct {
	/* In the file: of precompiled code, or with `method`, of any byte of its assembly. */
	guint64 offset;
	guint32 method; /* its row, or 0 */
	guint32 type;	/* the row of the type that must define it, or 0 for any */
	guint32 il_offset;
} MethodQuestion;
