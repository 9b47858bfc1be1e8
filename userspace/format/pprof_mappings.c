#include "format/pprof_mappings.h"

#include <glib.h>
#include <string.h>

void pprof_put_program_first(Pprof__Profile *file)
{
	Pprof__Mapping **mappings = file->mapping;
	Pprof__Location **locations = file->location;
	g_autofree guint64 *uses = g_new0(guint64, file->n_mapping + 1);
	g_autofree guint *last_user = g_new0(guint, file->n_mapping + 1);
	guint64 program = 0;

	for (guint i = 0; i < file->n_sample; i++) {
		const Pprof__Sample *sample = file->sample[i];

		for (gsize j = 0; j < sample->n_location_id; j++) {
			guint64 id = locations[sample->location_id[j] - 1]->mapping_id;

			uses[id] += last_user[id] != i + 1;
			last_user[id] = i + 1;
		}
	}
	for (guint id = 1; id <= file->n_mapping; id++) {
		const char *path = file->string_table[mappings[id - 1]->filename];

		if (*path != '[' && !g_str_has_suffix(path, ".so") && !strstr(path, ".so.") &&
		    (!program || uses[id] > uses[program]))
			program = id;
	}
	if (program <= 1)
		return;

	Pprof__Mapping *first = mappings[0];

	mappings[0] = mappings[program - 1];
	mappings[program - 1] = first;
	mappings[0]->id = 1;
	first->id = program;
	for (guint i = 0; i < file->n_location; i++)
		if (locations[i]->mapping_id == 1 || locations[i]->mapping_id == program)
			locations[i]->mapping_id = program + 1 - locations[i]->mapping_id;
}
