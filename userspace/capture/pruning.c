#include "capture/pruning.h"

#include <elf.h>

#include "bpf/runtimes.h"

#define STAND_IN "absent_walker"
#define HOOKS(name, kind, frame_kind) [kind] = {#name "_walk", #name "_step", #name "_note_rest"},

/* What bpf/runtime.h calls. */
static const char *const hooks[][4] = {RUNTIMES(HOOKS)};

static gboolean is_unwanted(const char *function, guint32 walkers)
{
	for (guint kind = RUNTIME_NONE + 1; kind < RUNTIME_KIND_COUNT; kind++)
		if (!(walkers >> kind & 1) && g_strv_contains(hooks[kind], function))
			return TRUE;
	return FALSE;
}

static void redirect(char *object, const Elf64_Shdr *sections, const Elf64_Shdr *section,
		     guint32 walkers)
{
	const Elf64_Shdr *table = &sections[section->sh_link];
	const Elf64_Sym *symbols = (const Elf64_Sym *)(object + table->sh_offset);
	const char *names = object + sections[table->sh_link].sh_offset;
	Elf64_Rel *calls = (Elf64_Rel *)(object + section->sh_offset);
	guint64 stand_in = 0;

	for (gsize i = 0; i < section->sh_size / sizeof(*calls); i++) {
		if (ELF64_R_TYPE(calls[i].r_info) != R_BPF_64_32 ||
		    !is_unwanted(names + symbols[ELF64_R_SYM(calls[i].r_info)].st_name, walkers))
			continue;
		while (!g_str_equal(names + symbols[stand_in].st_name, STAND_IN))
			stand_in++;
		calls[i].r_info = ELF64_R_INFO(stand_in, R_BPF_64_32);
	}
}

void *pruning_copy(const void *object, gsize size, guint32 walkers)
{
	char *copy = g_memdup2(object, size);
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)copy;
	const Elf64_Shdr *sections = (const Elf64_Shdr *)(copy + header->e_shoff);

	for (guint i = 0; i < header->e_shnum; i++)
		if (sections[i].sh_type == SHT_REL)
			redirect(copy, sections, &sections[i], walkers);
	return copy;
}
