#include "assembly/pdb.h"

#include <limits.h>

#include "assembly/il_map.h"

/* Columns. */
#define DOCUMENT_NAME 0
#define METHOD_DOCUMENT 0
#define METHOD_POINTS 1

/* A separator, and then the blobs that it goes between. */
static char *document_name(const Metadata *pdb, guint32 document)
{
	Cursor parts =
		metadata_blob(pdb, metadata_cell(pdb, METADATA_DOCUMENT, document, DOCUMENT_NAME));
	g_autoptr(GString) name = g_string_new("");
	char separator = (char)cursor_u8(&parts);

	for (guint i = 0; cursor_left(&parts) && i < PATH_MAX && name->len < PATH_MAX; i++) {
		Cursor part = metadata_blob(pdb, metadata_unsigned(&parts));

		if (i && separator)
			g_string_append_c(name, separator);
		g_string_append_len(name, (const char *)part.at,
				    (gssize)MIN(cursor_left(&part), PATH_MAX));
	}
	return name->len ? g_utf8_make_valid(name->str, (gssize)name->len) : NULL;
}

/* A sequence point. Each is stored as its difference from the one before. */
typedef struct {
	guint32 document, il_offset, line;
	gboolean has_begun, is_hidden;
} PdbPoint;

static gboolean next_point(Cursor *points, PdbPoint *point)
{
	guint32 distance = metadata_unsigned(points);

	for (; !distance && point->has_begun && !points->failed;
	     distance = metadata_unsigned(points))
		point->document = metadata_unsigned(points);
	point->il_offset += distance;
	point->has_begun = TRUE;

	/* Its height in lines and its width in columns. */
	guint32 height = metadata_unsigned(points), width = metadata_unsigned(points);

	point->is_hidden = !height && !width;
	if (!point->is_hidden) {
		point->line +=
			point->line ? (guint32)metadata_signed(points) : metadata_unsigned(points);
		metadata_unsigned(points); /* its column */
	}
	return !points->failed;
}

PdbLines pdb_lines(const Metadata *pdb, guint32 method, guint32 il_offset)
{
	Cursor points = metadata_blob(
		pdb, metadata_cell(pdb, METADATA_METHOD_DEBUG, method, METHOD_POINTS));
	PdbPoint point = {metadata_cell(pdb, METADATA_METHOD_DEBUG, method, METHOD_DOCUMENT), 0, 0,
			  FALSE, FALSE};
	PdbLines lines = {0};
	guint32 document = 0;

	metadata_unsigned(&points); /* the signature of its locals */
	point.document = point.document ?: metadata_unsigned(&points);
	while (cursor_left(&points) && next_point(&points, &point)) {
		if (point.is_hidden)
			continue;
		document = document ?: point.document;
		/* A constructor holds its fields' initializers, which may be in another file. */
		if (il_offset != IL_UNKNOWN && (point.il_offset <= il_offset || !lines.first_line))
			lines.line = point.document == document ? point.line : 0;
		lines.first_line = lines.first_line ?: point.line;
	}
	lines.file = document_name(pdb, document);
	return lines;
}
