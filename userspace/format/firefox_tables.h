/* The stacks, frames, functions and strings of one thread, as the Firefox Profiler's columns. */
#pragma once

#include "profile/function.h"

typedef struct FirefoxTables FirefoxTables;

/* `functions` is from function_frames(). Both are borrowed. */
FirefoxTables *firefox_tables_new(const Profile *profile, const FrameId *functions);
void firefox_tables_free(FirefoxTables *tables);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FirefoxTables, firefox_tables_free)

/* The stack's index plus 1, or 0 for the empty one. */
guint32 firefox_tables_add_stack(FirefoxTables *tables, StackId stack);
/* The index of a text, which is borrowed. */
guint32 firefox_tables_add_text(FirefoxTables *tables, const char *text);

/* As members of the thread's JSON object. */
void firefox_tables_append(const FirefoxTables *tables, GString *out);

/* A column is the inside of a JSON array. */
static inline GString *column_next(GString *column)
{
	return column->len ? g_string_append_c(column, ',') : column;
}

void column_add(GString *column, gint64 value);
/* `number` is an index plus 1; 0 is written as null. */
void column_add_index(GString *column, guint32 number);
/* Appends `,"name":[value,value,...]`. */
void column_append_same(GString *out, const char *name, gint64 value, guint count);
