#include "format/pprof_mappings.h"

#include <string.h>

void pprof_put_program_first(Pprof__Profile *file, const MappingUse *uses)
{
	Pprof__Mapping **mappings = file->mapping;
	Pprof__Location **locations = file->location;
	guint64 program = 0;

	for (guint id = 1; id <= file->n_mapping; id++) {
		const char *path = file->string_table[mappings[id - 1]->filename];

		if (*path != '[' && !g_str_has_suffix(path, ".so") && !strstr(path, ".so.") &&
		    (!program || uses[id].samples > uses[program].samples))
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
