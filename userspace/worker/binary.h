/* A binary as a reader holds it: the files that belong to it, and what has been built from them. */
#pragma once

#include "assembly/assemblies.h"
#include "elf/debug_info.h"
#include "elf/functions.h"
#include "elf/go/table.h"
#include "elf/index.h"
#include "unwind/table.h"
#include "worker/message.h"
#include "worker/protocol.h"

/* In the order in which they are asked for a name. */
typedef enum {
	NAMES_SYMTAB,
	NAMES_DYNSYM,
	NAMES_DEBUG_FILE,
	NAMES_MINI_DEBUG,
	NAMES_COUNT
} NameSource;

typedef struct {
	Role role;
	AskFlags flags;
	Need need;  /* what has to be fetched before questions can be answered */
	Cause loss; /* of debug information, if any */
	Image *image, *debug, *shared, *mini;
	gboolean has_untested_debug; /* too large for the quick reader to check */
	gboolean lacks_room;	     /* for its DWARF, which is left alone while this is set */
	char *shared_id;
	char *split_path; /* for NEED_SPLIT, which is for the unit at `split_address` */
	guint64 split_address;

	/* Each is built when first needed. */
	UnwindTable *unwind;
	GoTable *go;
	Assemblies *assemblies;
	DebugInfo *info;
	DebugIndex *index; /* which, if there is one, stands in for `info` */
	Functions *functions[NAMES_COUNT];
	gboolean prepared_for_frames;
	gboolean debug_may_say_more, debug_may_name;
} Binary;

/* Takes `image` over. */
Binary *binary_new(Image *image, Role role, AskFlags flags);
void binary_free(Binary *binary);
void binary_trim(Binary *binary);

/* What `need` stands for. The strings are the binary's. */
Wanted binary_wanted(const Binary *binary);
/* Picks what it needed from these files, if it is among them, and goes on to the next need. */
void binary_supply(Binary *binary, const Descriptors *files);

/* The file that has its DWARF, or NULL. */
Image *binary_dwarf_holder(const Binary *binary);
/* Whether it has enough DWARF to be worth an index, and no sound index. */
gboolean binary_lacks_index(const Binary *binary);

UnwindTable *binary_unwind(Binary *binary);
/* The memory that its packed DWARF has yet to be inflated into. */
guint64 binary_inflation(const Binary *binary);
/* Sets up `go`, `info`, `mini` and the `debug_may` flags, as far as the role calls for them. */
void binary_prepare_for_frames(Binary *binary);
/* Sets `need`, and returns TRUE, if a .dwo file must be fetched for the frames at an address. */
gboolean binary_lacks_split(Binary *binary, guint64 address);
/* What debug information says of an address: see debug_info_frames(). */
guint binary_frames(Binary *binary, guint64 address, SourceFrame frames[FRAMES_MAX]);
/* The name of the function at a file offset, or NULL: see functions_name(). */
char *binary_function(Binary *binary, guint64 offset, Stretch *stretch, gboolean *is_folded);
