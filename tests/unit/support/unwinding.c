#include "tests/unit/support/unwinding.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

static void set_image(Specimen *specimen, Image *image)
{
	g_assert_nonnull(image);
	unwind_table_free(specimen->table);
	image_free(specimen->image);
	specimen->image = image;
	specimen->table = unwind_table_new(image, NULL);
	specimen->chunk_index = G_MAXUINT32;
}

Specimen *specimen_open(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0) {
		g_test_skip_printf("%s is missing", path);
		return NULL;
	}
	Specimen *specimen = g_new0(Specimen, 1);

	set_image(specimen, image_map(fd, &(Cause){0}));
	close(fd);
	return specimen;
}

Specimen *specimen_build(const char *tool, const char *command)
{
	g_autofree char *found = g_find_program_in_path(tool);

	if (!found) {
		g_test_skip_printf("%s is missing", tool);
		return NULL;
	}
	g_autofree char *directory = g_dir_make_tmp("specimen-XXXXXX", NULL);
	g_autofree char *path = g_build_filename(directory, "out", NULL);
	g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "OUT", path, TRUE);
	const char *argv[] = {"/bin/sh", "-ec", command, NULL};
	int status = -1;

	g_spawn_sync(NULL, (char **)argv, environment, 0, NULL, NULL, NULL, NULL, &status, NULL);
	g_assert_cmpint(status, ==, 0);
	Specimen *specimen = specimen_open(path);

	specimen->built = g_steal_pointer(&path);
	return specimen;
}

void specimen_free(Specimen *specimen)
{
	if (specimen->built) {
		g_autofree char *directory = g_path_get_dirname(specimen->built);

		g_unlink(specimen->built);
		g_rmdir(directory);
		g_free(specimen->built);
	}
	unwind_table_free(specimen->table);
	image_free(specimen->image);
	g_free(specimen);
}

void specimen_hide_cfi(Specimen *specimen)
{
	guint8 *bytes = g_memdup2(specimen->image->bytes, specimen->image->size);
	Elf64_Ehdr *file = (Elf64_Ehdr *)bytes;
	Elf64_Phdr *segments = (Elf64_Phdr *)(bytes + file->e_phoff);
	GElf_Shdr header;
	Elf_Scn *section = image_section(specimen->image, ".eh_frame", &header);

	for (guint i = 0; i < file->e_phnum; i++)
		if (segments[i].p_type == PT_GNU_EH_FRAME)
			segments[i].p_type = PT_NULL;
	((Elf64_Shdr *)(bytes + file->e_shoff))[elf_ndxscn(section)].sh_name = 0;
	set_image(specimen, image_take((guint8 *)file, specimen->image->size));
}

void specimen_hide_sections(Specimen *specimen)
{
	Elf64_Ehdr *file = g_memdup2(specimen->image->bytes, specimen->image->size);

	file->e_shoff = file->e_shnum = file->e_shstrndx = 0;
	set_image(specimen, image_take((guint8 *)file, specimen->image->size));
}

Span specimen_symbol(const Specimen *specimen, const char *name)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Scn *section = image_section(specimen->image, ".symtab", &header)
				   ?: image_section(specimen->image, ".dynsym", &header);

	for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++)
		if (g_str_equal(elf_strptr(specimen->image->elf, header.sh_link, symbol.st_name),
				name))
			return (Span){symbol.st_value, symbol.st_value + symbol.st_size};
	g_error("no symbol %s", name);
}

Span specimen_section(const Specimen *specimen, const char *name)
{
	GElf_Shdr header;

	if (!image_section(specimen->image, name, &header))
		return (Span){0};
	return (Span){header.sh_addr, header.sh_addr + header.sh_size};
}

guint64 specimen_offset(const Specimen *specimen, guint64 address)
{
	Cursor at = image_at(specimen->image, address);

	g_assert_false(at.failed);
	return at.at - specimen->image->bytes;
}

struct unwind_rule chunk_rule(const RuleChunk *chunk, guint16 offset)
{
	guint32 low = 0, high = chunk->row_count;

	while (high - low > 1) {
		guint32 middle = (low + high) / 2;

		*(chunk->rows[middle].start <= offset ? &low : &high) = middle;
	}
	g_assert_cmpuint(chunk->rows[low].start, <=, offset);
	g_assert_cmpuint(chunk->rows[low].rule, <, chunk->rule_count);
	return chunk->rules[chunk->rows[low].rule];
}

struct unwind_rule specimen_rule(Specimen *specimen, guint64 address)
{
	guint64 offset = specimen_offset(specimen, address);

	if (offset >> CHUNK_SHIFT != specimen->chunk_index) {
		specimen->chunk_index = offset >> CHUNK_SHIFT;
		specimen->chunk = unwind_table_chunk(specimen->table, specimen->chunk_index);
	}
	return chunk_rule(&specimen->chunk, offset % CHUNK_SIZE);
}

CfiRow *specimen_row(Specimen *specimen, guint64 address)
{
	return unwind_table_row(specimen->table, specimen_offset(specimen, address));
}

static void append_place(GString *text, const char *name, enum rule_place place, int operand)
{
	g_string_append_printf(text, " %s=", name);
	if (place == PLACE_SAME || place == PLACE_LOST)
		g_string_append(text, place == PLACE_SAME ? "same" : "lost");
	else if (place == PLACE_REGISTER)
		g_string_append_printf(text, "r%d", operand);
	else
		g_string_append_printf(text, "%s%+d", place == PLACE_CFA ? "cfa" : "fp", operand);
}

char *rule_text(struct unwind_rule rule)
{
	static const char *const plain[] = {
		[RULE_NONE] = "none",	[RULE_FRAME_POINTER] = "frame pointer",
		[RULE_PLT] = "plt",	[RULE_SIGNAL] = "signal",
		[RULE_ENTRY] = "entry", [RULE_COMPLEX] = "complex",
	};

	if (plain[rule.kind])
		return g_strdup(plain[rule.kind]);
	GString *text = g_string_new(NULL);

	if (rule.kind == RULE_CFA)
		g_string_printf(text, "r%d%+d", rule.cfa_register, rule.cfa_offset);
	else
		g_string_printf(text, "%s(r%d%+d)%+d", rule.kind == RULE_CFA_LINKED ? "**" : "*",
				rule.cfa_register, rule.cfa_offset, rule.cfa_addend);
	append_place(text, "ra", rule.ra_place, rule.ra_operand);
	append_place(text, "fp", rule.fp_place, rule.fp_operand);
	return g_string_free(text, FALSE);
}

CfiRegisters made_up_registers(guint64 pc)
{
	CfiRegisters registers = {.known = (1ULL << CFI_REGISTERS) - 1, .pc = pc};

	for (guint64 i = 0; i < CFI_REGISTERS; i++)
		registers.value[i] = (i + 1) << 32;
	return registers;
}

guint64 made_up_word(guint64 address)
{
	return address * 0x9e3779b97f4a7c15 >> 17;
}

gboolean made_up_read(void *context G_GNUC_UNUSED, guint64 address, guint64 *word)
{
	*word = made_up_word(address);
	return TRUE;
}
