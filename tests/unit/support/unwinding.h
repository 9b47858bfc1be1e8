/* For tests of unwind rules: files to ask, and made-up frames to try the answers on. */
#pragma once

#include <gelf.h>

#include "unwind/cpu.h"
#include "unwind/table.h"

/* A private copy of an ELF file, which a test may change before it asks the first question. */
typedef struct {
	char *built; /* the path of a file that is ours to remove */
	Image *image;
	UnwindTable *table;
	RuleChunk chunk;
	guint32 chunk_index;
} Specimen;

/* NULL, with the test marked as skipped, if there is no such file. */
Specimen *specimen_open(const char *path);
/* Opens what a shell command writes to "$OUT". NULL and skipped if `tool` is missing. */
Specimen *specimen_build(const char *tool, const char *command);
void specimen_free(Specimen *specimen);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Specimen, specimen_free)

/* Each makes the file read as if it had been built without these. */
void specimen_hide_cfi(Specimen *specimen);
void specimen_hide_sections(Specimen *specimen);

Span specimen_symbol(const Specimen *specimen, const char *name);
Span specimen_section(const Specimen *specimen, const char *name);
guint64 specimen_offset(const Specimen *specimen, guint64 address);
struct unwind_rule specimen_rule(Specimen *specimen, guint64 address);
CfiRow *specimen_row(Specimen *specimen, guint64 address);

struct unwind_rule chunk_rule(const RuleChunk *chunk, guint16 offset);
/* As in "r7+16 ra=cfa-8 fp=same", "*(r6-8)+0 ra=cfa-8 fp=fp+0" or "entry". */
char *rule_text(struct unwind_rule rule);

/* Every register is known and has a value of its own. */
CfiRegisters made_up_registers(guint64 pc);
/* Memory in which every address holds a word of its own. */
guint64 made_up_word(guint64 address);
gboolean made_up_read(void *context, guint64 address, guint64 *word);
