#include "runtime/v8/source_map.h"

#include "base/error.h"
#include "runtime/v8/json_stream.h"

#define MAX_TEXT 1024
/* The mappings stay as they are written. A search decodes them from the checkpoint before. */
#define CHECKPOINT_BYTES 256
#define SECTION_OVERHEAD 1024

enum {
	FIELD_COLUMN,
	FIELD_SOURCE,
	FIELD_SOURCE_LINE,
	FIELD_SOURCE_COLUMN,
	FIELD_NAME_INDEX,
	FIELD_COUNT
};

/* The state after one segment. Each is written as its differences from the one before. */
typedef struct {
	guint32 end; /* in the mappings */
	guint32 line, fields[FIELD_COUNT];
	guint32 length; /* its own fields, or 0 before the first segment */
} MapSegment;

/* An index map has several, each for the script from one point on. */
typedef struct {
	TextPoint start;
	GString *mappings, *texts;
	GArray *sources, *names; /* offsets into `texts` */
	GArray *checkpoints;
} MapSection;

struct SourceMap {
	GArray *sections;
	gsize size;
};

typedef struct {
	JsonStream json;
	SourceMap *map;
	const char *folder;
	const char *problem; /* or NULL */
} MapReading;

static void section_clear(void *data)
{
	MapSection *section = data;

	g_string_free(section->mappings, TRUE);
	g_string_free(section->texts, TRUE);
	g_array_unref(section->sources);
	g_array_unref(section->names);
	g_array_unref(section->checkpoints);
}

void source_map_free(SourceMap *map)
{
	if (map)
		g_array_unref(map->sections);
	g_free(map);
}

gsize source_map_size(const SourceMap *map)
{
	return map->size;
}

static int base64_digit(char letter)
{
	if (g_ascii_isalpha(letter))
		return g_ascii_isupper(letter) ? letter - 'A' : letter - 'a' + 26;
	if (g_ascii_isdigit(letter))
		return letter - '0' + 52;
	return letter == '+' ? 62 : letter == '/' ? 63 : -1;
}

/* Five bits a digit, the low ones first, with the sign in the lowest. */
static gboolean add_difference(const char **at, guint32 *field)
{
	guint64 value = 0;

	for (guint shift = 0; shift < 35; shift += 5) {
		int digit = base64_digit(**at);

		if (digit < 0)
			return FALSE;
		++*at;
		value |= (guint64)(digit & 31) << shift;
		if (digit < 32) {
			*field += value & 1 ? -(guint32)(value >> 1) : (guint32)(value >> 1);
			return TRUE;
		}
	}
	return FALSE;
}

/* FALSE at the end of the mappings, or at what is no segment, where `end` is then left. */
static gboolean next_segment(const GString *mappings, MapSegment *segment)
{
	const char *at = mappings->str + segment->end;

	for (; at < mappings->str + mappings->len && (*at == ',' || *at == ';'); at++)
		if (*at == ';')
			segment->line++, segment->fields[FIELD_COLUMN] = 0;
	segment->end = at - mappings->str;
	for (segment->length = 0; *at && *at != ',' && *at != ';'; segment->length++)
		if (segment->length == FIELD_COUNT ||
		    !add_difference(&at, &segment->fields[segment->length]))
			return FALSE;
	if (segment->length != 1 && segment->length < FIELD_NAME_INDEX)
		return FALSE;
	segment->end = at - mappings->str;
	return TRUE;
}

static gboolean is_after(TextPoint point, TextPoint other)
{
	return point.line > other.line || (point.line == other.line && point.column > other.column);
}

static TextPoint point_of(const MapSegment *segment)
{
	return (TextPoint){segment->line, segment->fields[FIELD_COLUMN]};
}

static void refuse(MapReading *reading, const char *problem)
{
	reading->problem = reading->problem ?: problem;
	reading->json.has_failed = TRUE;
}

static void charge(MapReading *reading, gsize size)
{
	reading->map->size += size;
	if (reading->map->size > SOURCE_MAP_MAX_KEPT)
		refuse(reading, "its mappings and names take over 16 MiB");
}

static void index_mappings(MapReading *reading, MapSection *section)
{
	MapSegment segment = {0}, before = {0};
	guint32 noted = 0;

	g_array_append_val(section->checkpoints, segment);
	for (; next_segment(section->mappings, &segment); before = segment) {
		if (is_after(point_of(&before), point_of(&segment)))
			refuse(reading, "its mappings are out of order");
		if (segment.end - noted < CHECKPOINT_BYTES)
			continue;
		g_array_append_val(section->checkpoints, segment);
		noted = segment.end;
	}
	if (segment.end < section->mappings->len)
		refuse(reading, "its mappings are malformed");
	charge(reading, section->checkpoints->len * sizeof(segment));
}

static guint32 add_text(MapReading *reading, MapSection *section, const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	guint32 offset = section->texts->len;

	g_string_append_len(section->texts, valid, (gssize)strlen(valid) + 1);
	charge(reading, strlen(valid) + 1 + sizeof(offset));
	return offset;
}

static void read_texts(MapReading *reading, MapSection *section, GArray *offsets)
{
	g_autoptr(GString) text = g_string_new("");

	for (guint i = 0; json_stream_more(&reading->json, '[', i, NULL); i++) {
		json_stream_string(&reading->json, g_string_truncate(text, 0), MAX_TEXT);
		g_array_append_vals(offsets, &(guint32){add_text(reading, section, text->str)}, 1);
	}
}

/* A URL that is not a file's, such as webpack://app/src/a.ts, stays as it is. */
static char *resolve_source(const char *folder, const char *root, const char *source)
{
	g_autofree char *url =
		*root && !g_uri_peek_scheme(source)
			? g_strconcat(root, g_str_has_suffix(root, "/") ? "" : "/", source, NULL)
			: g_strdup(source);

	if (g_uri_peek_scheme(url) || !folder)
		return g_filename_from_uri(url, NULL, NULL) ?: g_steal_pointer(&url);

	g_autofree char *path = g_uri_unescape_string(url, NULL);

	return g_canonicalize_filename(path ?: url, folder);
}

static void resolve_sources(MapReading *reading, MapSection *section, const char *root)
{
	for (guint i = 0; i < section->sources->len && !reading->problem; i++) {
		guint32 *offset = &g_array_index(section->sources, guint32, i);
		const char *source = section->texts->str + *offset;
		g_autofree char *path =
			*source ? resolve_source(reading->folder, root, source) : NULL;

		if (path)
			*offset = add_text(reading, section, path);
	}
}

/* FALSE if the member is none of a plain map's. */
static gboolean read_member(MapReading *reading, MapSection *section, const char *key,
			    GString *root)
{
	if (g_str_equal(key, "sources")) {
		read_texts(reading, section, section->sources);
	} else if (g_str_equal(key, "names")) {
		read_texts(reading, section, section->names);
	} else if (g_str_equal(key, "sourceRoot")) {
		json_stream_string(&reading->json, root, MAX_TEXT);
	} else if (g_str_equal(key, "mappings")) {
		json_stream_string(&reading->json, g_string_truncate(section->mappings, 0),
				   SOURCE_MAP_MAX_KEPT + 1);
		charge(reading, section->mappings->len);
	} else {
		return FALSE;
	}
	return TRUE;
}

typedef void (*SectionsReader)(MapReading *reading);

/* Adds a section, unless the map has no mappings. Only the outermost may have sections. */
static void read_map(MapReading *reading, SectionsReader read_sections)
{
	g_autoptr(GString) key = g_string_new(""), root = g_string_new("");
	MapSection section = {.mappings = g_string_new(""),
			      .texts = g_string_new(""),
			      .sources = g_array_new(FALSE, FALSE, sizeof(guint32)),
			      .names = g_array_new(FALSE, FALSE, sizeof(guint32)),
			      .checkpoints = g_array_new(FALSE, FALSE, sizeof(MapSegment))};
	gboolean is_index = FALSE;

	charge(reading, SECTION_OVERHEAD);
	for (guint i = 0; json_stream_more(&reading->json, '{', i, key); i++) {
		if (read_sections && g_str_equal(key->str, "sections")) {
			is_index = TRUE;
			read_sections(reading);
		} else if (!read_member(reading, &section, key->str, root)) {
			json_stream_skip(&reading->json);
		}
	}
	if (is_index || reading->json.has_failed) {
		section_clear(&section);
		return;
	}
	resolve_sources(reading, &section, root->str);
	index_mappings(reading, &section);
	g_array_append_val(reading->map->sections, section);
}

static TextPoint read_offset(JsonStream *json)
{
	g_autoptr(GString) key = g_string_new("");
	TextPoint point = {0};

	for (guint i = 0; json_stream_more(json, '{', i, key); i++) {
		if (g_str_equal(key->str, "line"))
			point.line = json_stream_natural(json);
		else if (g_str_equal(key->str, "column"))
			point.column = json_stream_natural(json);
		else
			json_stream_skip(json);
	}
	return point;
}

static void read_sections(MapReading *reading)
{
	g_autoptr(GString) key = g_string_new("");
	GArray *sections = reading->map->sections;

	for (guint i = 0; json_stream_more(&reading->json, '[', i, NULL); i++) {
		TextPoint start = {0};
		guint before = sections->len;

		for (guint j = 0; json_stream_more(&reading->json, '{', j, key); j++) {
			if (g_str_equal(key->str, "offset"))
				start = read_offset(&reading->json);
			else if (g_str_equal(key->str, "map") && sections->len == before)
				read_map(reading, NULL);
			else
				json_stream_skip(&reading->json);
		}
		if (sections->len == before)
			refuse(reading, NULL);
		else if (before &&
			 is_after(g_array_index(sections, MapSection, before - 1).start, start))
			refuse(reading, "its sections are out of order");
		else
			g_array_index(sections, MapSection, before).start = start;
	}
}

SourceMap *source_map_read(FILE *file, const char *folder, GError **error)
{
	g_autoptr(SourceMap) map = g_new0(SourceMap, 1);
	MapReading reading = {json_stream_of(file, SOURCE_MAP_MAX_FILE), map, folder, NULL};

	map->sections = g_array_new(FALSE, FALSE, sizeof(MapSection));
	g_array_set_clear_func(map->sections, section_clear);
	read_map(&reading, read_sections);
	if (!reading.json.has_failed)
		return g_steal_pointer(&map);
	(void)error_failed(error, "%s",
			   reading.problem
				   ?: reading.json.left ? "it is not a source map's JSON"
							: "it is larger than 256 MiB");
	return NULL;
}

static TextPoint section_start(const GArray *sections, guint index)
{
	return g_array_index(sections, MapSection, index).start;
}

static TextPoint checkpoint_start(const GArray *checkpoints, guint index)
{
	return point_of(&g_array_index(checkpoints, MapSegment, index));
}

/* How many of the elements start no later than the point. */
static guint count_up_to(const GArray *array, TextPoint (*start_of)(const GArray *, guint),
			 TextPoint point)
{
	guint low = 0, high = array->len;

	while (low < high) {
		guint middle = (low + high) / 2;

		if (is_after(start_of(array, middle), point))
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* NULL if there is none, or it is empty. */
static const char *text_at(const MapSection *section, const GArray *offsets, guint32 index)
{
	const char *text = index < offsets->len
				   ? section->texts->str + g_array_index(offsets, guint32, index)
				   : "";

	return *text ? text : NULL;
}

gboolean source_map_find(const SourceMap *map, TextPoint point, SourceOrigin *origin)
{
	guint count = count_up_to(map->sections, section_start, point);

	if (!count)
		return FALSE;

	const MapSection *section = &g_array_index(map->sections, MapSection, count - 1);

	point.column -= point.line == section->start.line ? section->start.column : 0;
	point.line -= section->start.line;

	MapSegment found =
		g_array_index(section->checkpoints, MapSegment,
			      count_up_to(section->checkpoints, checkpoint_start, point) - 1);
	MapSegment next = found;

	/* The next checkpoint lies past the point, and a run of empty lines before it can be long.
	 */
	GString near = {section->mappings->str,
			MIN(section->mappings->len, found.end + CHECKPOINT_BYTES), 0};

	while (next_segment(&near, &next) && !is_after(point_of(&next), point))
		found = next;

	gboolean is_named =
		found.length > FIELD_NAME_INDEX && found.fields[FIELD_COLUMN] == point.column;

	*origin = (SourceOrigin){
		text_at(section, section->sources, found.fields[FIELD_SOURCE]),
		is_named ? text_at(section, section->names, found.fields[FIELD_NAME_INDEX]) : NULL,
		{found.fields[FIELD_SOURCE_LINE], found.fields[FIELD_SOURCE_COLUMN]}};
	return found.line == point.line && found.length > 1 && origin->file;
}
