#include "assembly/assemblies.h"

#include <libdeflate.h>
#include <limits.h>

#include "assembly/method_name.h"
#include "assembly/ready_to_run.h"

#define BUNDLE_ALIGNMENT 16
#define MAX_BUNDLED_SIZE (256U << 20)
#define MAX_ASSEMBLIES 4096
#define MAX_EMBEDDED_PDB (32U << 20)

typedef struct {
	guint64 start;
	PeFile pe;
	Metadata metadata;
	/* These are read when they are first needed. */
	gboolean has_read_code, has_sought_pdb;
	ReadyToRun *code;
	GBytes *pdb_file;
	Metadata *pdb;
} Assembly;

struct Assemblies {
	Cursor file;
	GPtrArray *found;
	Assembly *wanting;
};

static void assembly_free(void *data)
{
	Assembly *assembly = data;

	ready_to_run_free(assembly->code);
	g_bytes_unref(assembly->pdb_file);
	g_free(assembly->pdb);
	g_free(assembly);
}

Assemblies *assemblies_new(Cursor file)
{
	return g_memdup2(&(Assemblies){file, g_ptr_array_new_with_free_func(assembly_free), NULL},
			 sizeof(Assemblies));
}

void assemblies_free(Assemblies *assemblies)
{
	if (assemblies)
		g_ptr_array_unref(assemblies->found);
	g_free(assemblies);
}

static gboolean starts_at(const Assemblies *assemblies, guint64 start, PeFile *pe)
{
	Cursor file = assemblies->file;

	cursor_seek(&file, start);
	return cursor_left(&file) && *file.at == 'M' &&
	       pe_open(pe, cursor_slice(&file, cursor_left(&file)));
}

/* In a bundle, the nearest start before `offset` that reaches it: one may hold another as data. */
static gboolean find_start(const Assemblies *assemblies, guint64 offset, Assembly *assembly)
{
	if (starts_at(assemblies, 0, &assembly->pe))
		return TRUE;
	for (guint64 start = offset - offset % BUNDLE_ALIGNMENT;
	     start && offset - start < MAX_BUNDLED_SIZE; start -= BUNDLE_ALIGNMENT) {
		assembly->start = start;
		if (starts_at(assemblies, start, &assembly->pe) &&
		    offset - start < assembly->pe.size)
			return TRUE;
	}
	return FALSE;
}

static Assembly *assembly_at(Assemblies *assemblies, guint64 offset)
{
	for (guint i = 0; i < assemblies->found->len; i++) {
		Assembly *known = assemblies->found->pdata[i];

		if (offset - known->start < known->pe.size)
			return known;
	}

	g_autofree Assembly *assembly = g_new0(Assembly, 1);

	if (offset >= cursor_left(&assemblies->file) || assemblies->found->len == MAX_ASSEMBLIES ||
	    !find_start(assemblies, offset, assembly) ||
	    offset - assembly->start >= assembly->pe.size ||
	    !metadata_open(&assembly->metadata, assembly->pe.metadata))
		return NULL;
	g_ptr_array_add(assemblies->found, assembly);
	return g_steal_pointer(&assembly);
}

static void take_pdb(Assembly *assembly, GBytes *file)
{
	PdbLink link = pe_pdb_link(&assembly->pe);
	Metadata pdb;

	if (assembly->pdb ||
	    !metadata_open(&pdb, cursor_of(g_bytes_get_data(file, NULL), g_bytes_get_size(file))) ||
	    cursor_left(&pdb.pdb) < PDB_ID_SIZE || memcmp(pdb.pdb.at, link.id, PDB_ID_SIZE) != 0)
		return;
	assembly->pdb = g_memdup2(&pdb, sizeof(pdb));
	assembly->pdb_file = g_bytes_ref(file);
}

void assemblies_offer_pdb(Assemblies *assemblies, GBytes *file)
{
	if (assemblies->wanting)
		take_pdb(assemblies->wanting, file);
}

static void inflate_pdb(Assembly *assembly, const PdbLink *link)
{
	guint8 *bytes =
		link->embedded_size <= MAX_EMBEDDED_PDB ? g_try_malloc(link->embedded_size) : NULL;
	g_autoptr(GBytes) file = g_bytes_new_take(bytes, bytes ? link->embedded_size : 0);
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();

	if (bytes && inflater &&
	    libdeflate_deflate_decompress(inflater, link->embedded.at, cursor_left(&link->embedded),
					  bytes, link->embedded_size, NULL) == LIBDEFLATE_SUCCESS)
		take_pdb(assembly, file);
	libdeflate_free_decompressor(inflater);
}

/* The name of a file to be offered, or NULL. */
static const char *seek_pdb(Assembly *assembly)
{
	if (assembly->has_sought_pdb)
		return NULL;

	PdbLink link = pe_pdb_link(&assembly->pe);

	assembly->has_sought_pdb = TRUE;
	if (link.embedded_size)
		inflate_pdb(assembly, &link);
	return assembly->pdb || !link.name || strlen(link.name) > NAME_MAX ? NULL : link.name;
}

static PrecompiledPlace find_precompiled(Assembly *assembly, guint64 offset)
{
	guint32 address = pe_address(&assembly->pe, offset - assembly->start);

	if (!assembly->has_read_code)
		assembly->code = ready_to_run_new(&assembly->pe);
	assembly->has_read_code = TRUE;
	return assembly->code && address ? ready_to_run_find(assembly->code, address)
					 : (PrecompiledPlace){0};
}

MethodAnswer assemblies_answer(Assemblies *assemblies, const MethodQuestion *question)
{
	Assembly *assembly = assembly_at(assemblies, question->offset);
	PrecompiledPlace place = {FALSE, question->method, question->il_offset};
	MethodAnswer answer = {0};

	if (!assembly ||
	    (question->type && question->type != method_owner(&assembly->metadata, place.method)))
		return answer;
	if (!place.method)
		place = find_precompiled(assembly, question->offset);
	answer.name = place.is_stub ? g_strdup(DOTNET_STUB_NAME)
				    : method_name(&assembly->metadata, place.method);
	if (!answer.name || place.is_stub)
		return answer;
	answer.wanted_pdb = seek_pdb(assembly);
	assemblies->wanting = answer.wanted_pdb ? assembly : NULL;
	if (assembly->pdb)
		answer.lines = pdb_lines(assembly->pdb, place.method, place.il_offset);
	return answer;
}

void method_answer_clear(MethodAnswer *answer)
{
	g_free(answer->name);
	g_free(answer->lines.file);
}
