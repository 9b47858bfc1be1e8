/* The tables in which HotSpot describes its own types and fields to debuggers. */
#pragma once

#include "runtime/memory.h"

/* The exported variables that locate the tables, in the order of jvm_table_symbols. */
enum {
	FIELD_TABLE,
	FIELD_STRIDE,
	FIELD_TYPE_NAME,
	FIELD_NAME,
	FIELD_IS_STATIC,
	FIELD_OFFSET,
	FIELD_ADDRESS,
	TYPE_TABLE,
	TYPE_STRIDE,
	TYPE_NAME,
	TYPE_SIZE,
	TABLE_SYMBOLS
};

extern const char *const jvm_table_symbols[TABLE_SYMBOLS];

typedef struct {
	GHashTable *values;
	const char *missing; /* the first name that was needed and not found */
} JvmTables;

/* `symbols` are the variables' addresses. What cannot be read is left out. */
void jvm_tables_init(JvmTables *tables, const Memory *memory, const guint64 symbols[TABLE_SYMBOLS]);
void jvm_tables_clear(JvmTables *tables);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JvmTables, jvm_tables_clear)

/*
 * A type's size by "Type"; a field's offset, or a static one's address, by "Type::_field". `names`
 * may list several, parted by spaces, for what has been renamed.
 */
gboolean jvm_tables_has(const JvmTables *tables, const char *names);
guint64 jvm_tables_need(JvmTables *tables, const char *names);
