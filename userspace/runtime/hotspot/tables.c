#include "runtime/hotspot/tables.h"

#include "runtime/snapshot.h"

/* A JVM has under 1,000 of each. */
#define MAX_ENTRIES 8192

const char *const jvm_table_symbols[TABLE_SYMBOLS] = {
	"gHotSpotVMStructs",
	"gHotSpotVMStructEntryArrayStride",
	"gHotSpotVMStructEntryTypeNameOffset",
	"gHotSpotVMStructEntryFieldNameOffset",
	"gHotSpotVMStructEntryIsStaticOffset",
	"gHotSpotVMStructEntryOffsetOffset",
	"gHotSpotVMStructEntryAddressOffset",
	"gHotSpotVMTypes",
	"gHotSpotVMTypeEntryArrayStride",
	"gHotSpotVMTypeEntryTypeNameOffset",
	"gHotSpotVMTypeEntrySizeOffset",
};

static void read_fields(GHashTable *values, const Memory *memory, const guint64 *form)
{
	char type[MEMORY_STRING_SIZE], field[MEMORY_STRING_SIZE];

	for (guint64 i = 0; form[FIELD_STRIDE] && i < MAX_ENTRIES; i++) {
		guint64 entry = form[FIELD_TABLE] + i * form[FIELD_STRIDE];

		if (!*memory_string(memory, memory_peek(memory, entry + form[FIELD_TYPE_NAME], 8),
				    type))
			return;
		memory_string(memory, memory_peek(memory, entry + form[FIELD_NAME], 8), field);

		gboolean is_static = memory_peek(memory, entry + form[FIELD_IS_STATIC], 4) != 0;
		guint64 value = memory_peek(
			memory, entry + form[is_static ? FIELD_ADDRESS : FIELD_OFFSET], 8);

		g_hash_table_insert(values, g_strconcat(type, "::", field, NULL),
				    GSIZE_TO_POINTER(value));
	}
}

static void read_types(GHashTable *values, const Memory *memory, const guint64 *form)
{
	char type[MEMORY_STRING_SIZE];

	for (guint64 i = 0; form[TYPE_STRIDE] && i < MAX_ENTRIES; i++) {
		guint64 entry = form[TYPE_TABLE] + i * form[TYPE_STRIDE];

		if (!*memory_string(memory, memory_peek(memory, entry + form[TYPE_NAME], 8), type))
			return;
		g_hash_table_insert(
			values, g_strdup(type),
			GSIZE_TO_POINTER(memory_peek(memory, entry + form[TYPE_SIZE], 8)));
	}
}

void jvm_tables_init(JvmTables *tables, const Memory *memory, const guint64 symbols[TABLE_SYMBOLS])
{
	g_auto(Snapshot) snapshot;
	guint64 form[TABLE_SYMBOLS];

	snapshot_init(&snapshot, memory);
	*tables = (JvmTables){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), NULL};
	for (guint i = 0; i < TABLE_SYMBOLS; i++)
		form[i] = memory_peek(&snapshot.memory, symbols[i], 8);
	read_fields(tables->values, &snapshot.memory, form);
	read_types(tables->values, &snapshot.memory, form);
}

void jvm_tables_clear(JvmTables *tables)
{
	g_clear_pointer(&tables->values, g_hash_table_unref);
}

static gboolean find(const JvmTables *tables, const char *names, void **value)
{
	g_auto(GStrv) choices = g_strsplit(names, " ", -1);

	for (char **name = choices; *name; name++)
		if (g_hash_table_lookup_extended(tables->values, *name, NULL, value))
			return TRUE;
	return FALSE;
}

gboolean jvm_tables_has(const JvmTables *tables, const char *names)
{
	return find(tables, names, NULL);
}

guint64 jvm_tables_need(JvmTables *tables, const char *names)
{
	void *value = NULL;

	if (!find(tables, names, &value) && !tables->missing)
		tables->missing = names;
	return GPOINTER_TO_SIZE(value);
}
