#include "store/lists.h"

void list_put_part(BlobWriter *blob, guint32 first, guint32 end)
{
	blob_break(blob);
	blob_put(blob, first);
	blob_put(blob, end - first);
}

ListPart list_read_part(Cursor *cursor, guint32 known, guint32 *may_lose)
{
	guint64 first = cursor_uleb(cursor), count = cursor_uleb(cursor);

	if (first < known || first - known > *may_lose || count > cursor_left(cursor) ||
	    first + count > G_MAXINT32)
		cursor_fail(cursor);
	if (cursor->failed)
		return (ListPart){0};
	*may_lose -= first - known;
	return (ListPart){first - known, count};
}

gsize list_put_strings(BlobWriter *blob, const Profile *profile, StringId first)
{
	gsize size = 0;

	list_put_part(blob, first, profile_string_count(profile));
	for (StringId id = first; id < profile_string_count(profile); id++) {
		blob_put_string(blob, profile_string(profile, id));
		size += strlen(profile_string(profile, id));
	}
	return size;
}

void list_put_label_sets(BlobWriter *blob, const Profile *profile, LabelsId first)
{
	list_put_part(blob, first, profile_labels_count(profile));
	for (LabelsId id = first; id < profile_labels_count(profile); id++) {
		guint length;
		const Label *labels = profile_labels(profile, id, &length);

		blob_put(blob, length);
		for (guint i = 0; i < length; i++) {
			blob_put(blob, labels[i].key);
			blob_put(blob, labels[i].value);
		}
	}
}

LabelSets label_sets_new(void)
{
	/* Number 0 is the empty one, as in a profile. */
	return (LabelSets){profile_new(PROFILE_TIMED),
			   g_array_set_size(g_array_new(FALSE, TRUE, sizeof(StringId)), 1),
			   g_array_set_size(g_array_new(FALSE, TRUE, sizeof(LabelsId)), 1)};
}

void label_sets_clear(LabelSets *sets)
{
	g_clear_pointer(&sets->profile, profile_free);
	g_clear_pointer(&sets->strings, g_array_unref);
	g_clear_pointer(&sets->sets, g_array_unref);
}

/* A label whose key was lost is left out. */
static LabelsId read_set(LabelSets *sets, Cursor *cursor)
{
	const GArray *strings = sets->strings;
	guint32 length = blob_read_below(cursor, cursor_left(cursor)), last_key = 0, kept = 0;
	g_autofree Label *labels = g_new(Label, length);

	for (guint32 i = 0; i < length; i++) {
		guint32 key = blob_read_below(cursor, strings->len);
		guint32 value = blob_read_below(cursor, strings->len);

		if (i && key <= last_key)
			cursor_fail(cursor);
		last_key = key;
		labels[kept].key = g_array_index(strings, StringId, key);
		labels[kept].value = g_array_index(strings, StringId, value)
					     ?: profile_add_string(sets->profile, STORE_DAMAGED);
		kept += labels[kept].key != 0;
	}
	return profile_add_labels(sets->profile, labels, kept);
}

void label_sets_read(LabelSets *sets, Cursor *cursor, guint32 *may_lose)
{
	ListPart part = list_read_part(cursor, sets->strings->len, may_lose);

	g_array_set_size(sets->strings, sets->strings->len + part.lost);
	while (part.count--) {
		StringId id = profile_add_string(sets->profile, cursor_string(cursor));

		g_array_append_val(sets->strings, id);
	}
	part = list_read_part(cursor, sets->sets->len, may_lose);
	g_array_set_size(sets->sets, sets->sets->len + part.lost);
	while (part.count--) {
		LabelsId id = read_set(sets, cursor);

		g_array_append_val(sets->sets, id);
	}
}
