#include "assembly/pe.h"

#define DOS_MAGIC 0x5a4d
#define PE_MAGIC 0x4550
#define PE32_PLUS 0x20b
#define MAX_SECTIONS 96
#define SECTION_SIZE 40
#define DEBUG_DIRECTORY 6
#define CLI_DIRECTORY 14

#define DEBUG_ENTRY_SIZE 28
#define MAX_DEBUG_ENTRIES 32
#define DEBUG_CODEVIEW 2
#define DEBUG_EMBEDDED_PDB 17
#define PORTABLE_VERSION 0x504d

typedef struct {
	guint32 address, size, offset;
} PeSection;

static gboolean next_section(Cursor *sections, PeSection *section)
{
	Cursor header = cursor_slice(sections, SECTION_SIZE);

	cursor_seek(&header, 12);
	section->address = cursor_u32(&header);
	section->size = cursor_u32(&header);
	section->offset = cursor_u32(&header);
	return !header.failed;
}

Cursor pe_at(const PeFile *pe, guint64 address)
{
	Cursor sections = pe->sections, file = pe->file;
	PeSection section;

	while (next_section(&sections, &section)) {
		guint64 within = address - section.address;

		if (within >= section.size)
			continue;
		cursor_seek(&file, section.offset + within);
		return cursor_slice(&file, MIN(section.size - within, cursor_left(&file)));
	}
	return cursor_slice(&file, G_MAXUINT64);
}

guint32 pe_address(const PeFile *pe, guint64 offset)
{
	Cursor sections = pe->sections;
	PeSection section;

	while (next_section(&sections, &section))
		if (offset - section.offset < section.size)
			return offset - section.offset + section.address;
	return 0;
}

Cursor pe_directory(const PeFile *pe, Cursor *entry)
{
	Cursor bytes = pe_at(pe, cursor_u32(entry));

	return cursor_slice(&bytes, cursor_u32(entry));
}

static Cursor directory_at(const PeFile *pe, Cursor header, gsize offset)
{
	cursor_seek(&header, offset);
	return pe_directory(pe, &header);
}

gboolean pe_open(PeFile *pe, Cursor file)
{
	*pe = (PeFile){.file = file};
	if (cursor_u16(&file) != DOS_MAGIC)
		return FALSE;
	cursor_seek(&file, 0x3c);
	cursor_seek(&file, cursor_u32(&file));
	if (cursor_u32(&file) != PE_MAGIC)
		return FALSE;
	cursor_bytes(&file, 2);

	gsize section_count = cursor_u16(&file);

	cursor_bytes(&file, 12);

	guint16 optional_size = cursor_u16(&file);

	cursor_bytes(&file, 2);

	Cursor optional = cursor_slice(&file, optional_size);
	gsize directories = cursor_u16(&optional) == PE32_PLUS ? 112 : 96;
	PeSection section;

	pe->sections = cursor_slice(&file, MIN(section_count, MAX_SECTIONS) * SECTION_SIZE);
	for (Cursor sections = pe->sections; next_section(&sections, &section);)
		pe->size = MAX(pe->size, (guint64)section.offset + section.size);

	Cursor cli = directory_at(pe, optional, directories + 8UL * CLI_DIRECTORY);

	pe->debug_entries = directory_at(pe, optional, directories + 8UL * DEBUG_DIRECTORY);
	pe->metadata = directory_at(pe, cli, 8);
	pe->native_header = directory_at(pe, cli, 64);
	return cursor_left(&pe->metadata) > 0;
}

static void read_codeview(PdbLink *link, Cursor data, guint32 stamp)
{
	cursor_bytes(&data, 4);

	const guint8 *guid = cursor_bytes(&data, PDB_ID_SIZE - sizeof(stamp));

	cursor_bytes(&data, 4);

	const char *name = cursor_string(&data);

	if (data.failed || !guid)
		return;
	/* It may have been built on Windows. */
	for (const char *at = name; *at; at++)
		if (*at == '/' || *at == '\\')
			name = at + 1;
	link->name = *name ? name : NULL;
	memcpy(link->id, guid, PDB_ID_SIZE - sizeof(stamp));
	memcpy(link->id + PDB_ID_SIZE - sizeof(stamp), &stamp, sizeof(stamp));
}

PdbLink pe_pdb_link(const PeFile *pe)
{
	PdbLink link = {.embedded = cursor_of(NULL, 0)};
	Cursor entries = pe->debug_entries;

	for (guint i = 0; i < MAX_DEBUG_ENTRIES && cursor_left(&entries); i++) {
		Cursor entry = cursor_slice(&entries, DEBUG_ENTRY_SIZE);
		guint32 stamp = cursor_u64(&entry) >> 32, minor = cursor_u32(&entry) >> 16;
		guint32 type = cursor_u32(&entry), size = cursor_u32(&entry);
		Cursor rest = pe_at(pe, cursor_u32(&entry)), data = cursor_slice(&rest, size);

		if (type == DEBUG_CODEVIEW && minor == PORTABLE_VERSION) {
			read_codeview(&link, data, stamp);
		} else if (type == DEBUG_EMBEDDED_PDB) {
			link.embedded_size = cursor_u64(&data) >> 32;
			link.embedded = cursor_slice(&data, cursor_left(&data));
		}
	}
	return link;
}
