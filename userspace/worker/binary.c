#include "worker/binary.h"

#include <limits.h>
#include <zlib.h>

#include "elf/links.h"
#include "elf/mini_debug.h"
#include "elf/sections.h"
#include "worker/dotnet.h"

/* A debug link's checksum covers the whole file. */
#define QUICK_CHECKSUM_BYTES (8 << 20)
#define CHECKSUM_STEP (8 << 20)
#define MAX_INFLATED_BYTES (256 << 20)
/* With less .debug_info, as stored, reading it costs no more than looking for an index. */
#define MIN_INDEXED_BYTES (64 << 10)

Image *binary_dwarf_holder(const Binary *binary)
{
	if (image_has_dwarf(binary->image))
		return binary->image;
	return image_has_dwarf(binary->debug) ? binary->debug : NULL;
}

gboolean binary_lacks_index(const Binary *binary)
{
	const Image *holder = binary->role == ROLE_QUICK ? NULL : binary_dwarf_holder(binary);
	GElf_Shdr header;

	return !binary->index &&
	       (image_section(holder, ".debug_info", &header) ||
		image_section(holder, ".zdebug_info", &header)) &&
	       header.sh_size >= MIN_INDEXED_BYTES;
}

static gboolean is_worth_fetching(Binary *binary, Need need)
{
	gboolean downloads = binary->flags & ASK_DOWNLOADS;
	const Image *holder = binary_dwarf_holder(binary);
	guint32 crc;

	if (need == NEED_DEBUG)
		return !holder && !(binary->flags & ASK_PLAIN) &&
		       (*binary->image->build_id || *image_debug_link(binary->image, &crc));
	if (binary->role == ROLE_QUICK)
		return FALSE;
	if (need == NEED_INDEX)
		return binary_lacks_index(binary);
	if (need == NEED_DEBUG_DOWNLOAD)
		return !holder && downloads && *binary->image->build_id;
	g_clear_pointer(&binary->shared_id, g_free);
	return holder && !binary->shared && image_shared_link(holder, &binary->shared_id) &&
	       *binary->shared_id && (need == NEED_SHARED || downloads);
}

static void next_need(Binary *binary)
{
	while (++binary->need <= NEED_INDEX)
		if (is_worth_fetching(binary, binary->need))
			return;
	binary->need = NEED_NOTHING;
}

Binary *binary_new(Image *image, Role role, AskFlags flags)
{
	Binary *binary = g_new(Binary, 1);

	*binary = (Binary){.role = role,
			   .flags = flags,
			   .need = NEED_BINARY,
			   .loss = image_is_packed(image) ? CAUSE_PACKED : CAUSE_NONE,
			   .image = image};
	next_need(binary);
	return binary;
}

void binary_free(Binary *binary)
{
	if (!binary)
		return;
	for (NameSource source = 0; source < NAMES_COUNT; source++)
		functions_free(binary->functions[source]);
	g_clear_pointer(&binary->unwind, unwind_table_free);
	g_clear_pointer(&binary->go, go_table_free);
	assemblies_free(binary->assemblies);
	debug_info_free(binary->info);
	debug_index_free(binary->index);
	image_free(binary->image);
	image_free(binary->debug);
	image_free(binary->shared);
	image_free(binary->mini);
	g_free(binary->shared_id);
	g_free(binary->split_path);
	g_free(binary);
}

void binary_trim(Binary *binary)
{
	image_trim(binary->image);
	image_trim(binary->debug);
	image_trim(binary->shared);
	debug_index_trim(binary->index);
}

Wanted binary_wanted(const Binary *binary)
{
	guint32 crc;
	Wanted wanted = {binary->need, binary->image->build_id,
			 image_debug_link(binary->image, &crc), binary->shared_id, NULL};
	g_autofree char *id = NULL;

	if (binary->need == NEED_SPLIT)
		wanted.shared_link = binary->split_path;
	else if (binary->need >= NEED_SHARED && binary->need < NEED_INDEX)
		wanted.shared_link = image_shared_link(binary_dwarf_holder(binary), &id);
	return wanted;
}

static guint32 checksum(Image *image)
{
	guint32 crc = 0;

	for (gsize at = 0; at < image->size; at += CHECKSUM_STEP) {
		crc = crc32_z(crc, image->bytes + at, MIN(CHECKSUM_STEP, image->size - at));
		image_trim(image);
	}
	return crc;
}

static gboolean is_its_debug_file(Binary *binary, Image *candidate)
{
	guint32 crc;

	if (*binary->image->build_id)
		return g_str_equal(binary->image->build_id, candidate->build_id);
	if (binary->role == ROLE_QUICK && candidate->size > QUICK_CHECKSUM_BYTES) {
		binary->has_untested_debug = TRUE;
		return FALSE;
	}
	return *image_debug_link(binary->image, &crc) && checksum(candidate) == crc;
}

static void supply_split(Binary *binary, const Descriptors *files)
{
	for (guint i = 0; i < files->length; i++) {
		Image *candidate = image_map(files->fds[i], &(Cause){0});

		if (candidate &&
		    debug_info_supply_split(binary->info, binary->split_address, candidate))
			return;
	}
	debug_info_supply_split(binary->info, binary->split_address, NULL);
	binary->loss = CAUSE_NO_SPLIT;
}

static void supply_debug(Binary *binary, const Descriptors *files)
{
	gboolean is_shared = binary->need >= NEED_SHARED;

	for (guint i = 0; i < files->length; i++) {
		Cause cause;
		g_autoptr(Image) candidate = image_map(files->fds[i], &cause);

		if (!candidate)
			continue;
		if (is_shared && g_str_equal(candidate->build_id, binary->shared_id)) {
			binary->shared = g_steal_pointer(&candidate);
			break;
		}
		/* One that has only symbols will do until one with DWARF turns up. */
		if (!is_shared && is_its_debug_file(binary, candidate)) {
			image_free(binary->debug);
			binary->debug = g_steal_pointer(&candidate);
			if (image_has_dwarf(binary->debug))
				break;
		}
	}
}

void binary_supply(Binary *binary, const Descriptors *files)
{
	if (binary->need == NEED_SPLIT && binary->assemblies)
		dotnet_supply_pdb(binary, files);
	else if (binary->need == NEED_SPLIT)
		supply_split(binary, files);
	else if (binary->need != NEED_INDEX)
		supply_debug(binary, files);
	else if (files->length)
		binary->index = debug_index_map(files->fds[0]);
	next_need(binary);
}

UnwindTable *binary_unwind(Binary *binary)
{
	if (!binary->unwind)
		binary->unwind = unwind_table_new(binary->image, binary->debug);
	return binary->unwind;
}

guint64 binary_inflation(const Binary *binary)
{
	if (binary->role == ROLE_QUICK || binary->prepared_for_frames || binary->index)
		return 0;
	return sections_inflated_size(binary_dwarf_holder(binary)) +
	       sections_inflated_size(binary->shared);
}

static void read_dwarf(Binary *binary)
{
	binary->info = debug_info_new(binary_dwarf_holder(binary), binary->shared, -1,
				      MAX_INFLATED_BYTES, &binary->loss);
}

void binary_prepare_for_frames(Binary *binary)
{
	if (binary->prepared_for_frames)
		return;
	if (binary->role != ROLE_QUICK)
		binary->loss = binary->lacks_room ? CAUSE_TOO_LARGE : CAUSE_NONE;
	if (binary->lacks_room)
		return;
	binary->prepared_for_frames = TRUE;

	Image *holder = binary_dwarf_holder(binary);

	if (binary->role == ROLE_QUICK) {
		binary->go = go_table_new(binary->image);
		if (go_layout_is_unknown(binary->image, binary->go))
			binary->loss = CAUSE_GO_LAYOUT;
		binary->debug_may_name = mini_debug_exists(binary->image);
		binary->debug_may_say_more =
			holder || binary->has_untested_debug || binary->flags & ASK_PLAIN ||
			(binary->flags & ASK_DOWNLOADS && *binary->image->build_id);
		return;
	}
	if (holder && !binary->index)
		read_dwarf(binary);
	if (!binary->debug)
		binary->mini = mini_debug_open(binary->image, &binary->loss);
}

gboolean binary_lacks_split(Binary *binary, guint64 address)
{
	g_free(binary->split_path);
	binary->split_path = binary->info ? debug_info_split_path(binary->info, address) : NULL;
	binary->split_address = address;
	if (binary->split_path && strlen(binary->split_path) < PATH_MAX)
		binary->need = NEED_SPLIT;
	return binary->need == NEED_SPLIT;
}

guint binary_frames(Binary *binary, guint64 address, SourceFrame frames[FRAMES_MAX])
{
	int length = binary->index ? debug_index_frames(binary->index, address, frames) : -1;

	if (length >= 0)
		return length;
	if (binary->index) {
		g_clear_pointer(&binary->index, debug_index_free);
		read_dwarf(binary);
	}
	return binary->info ? debug_info_frames(binary->info, address, frames) : 0;
}

char *binary_function(Binary *binary, guint64 offset, Stretch *stretch, gboolean *is_folded)
{
	const Image *const holders[NAMES_COUNT] = {binary->image, binary->image, binary->debug,
						   binary->mini};
	char *name = NULL;

	/* The debug reader is only asked for a name that the binary's own tables lack. */
	for (NameSource source = binary->role == ROLE_QUICK ? NAMES_SYMTAB : NAMES_DEBUG_FILE;
	     source < NAMES_COUNT && !name; source++) {
		guint32 type = source == NAMES_DYNSYM ? SHT_DYNSYM : SHT_SYMTAB;

		if (!holders[source])
			continue;
		if (!binary->functions[source])
			binary->functions[source] =
				functions_new(binary->image, holders[source], type);
		name = functions_name(binary->functions[source], offset, stretch, is_folded);
	}
	return name;
}
