#include "kernel/names.h"

#include "base/clock.h"
#include "base/order.h"
#include "elf/demangle.h"
#include "kernel/kallsyms.h"
#include "kernel/lookup.h"

#define SYMBOLS "/proc/kallsyms"
#define MODULES "/proc/modules"
#define KERNEL_MODULE "[kernel.kallsyms]"
#define BPF_MODULE "[bpf]"

#define MAX_CACHED 16384
#define MAX_NOTES 65536
/* Loading a module leaves no record, so what is known of one is checked this often. */
#define MODULE_TRUST SECOND
/* Samples are named well within this time of being taken. */
#define NOTE_AFTERLIFE (60 * SECOND)

/* Code that a record has told of. */
typedef struct {
	guint64 start, end;
	guint64 loaded, unloaded;
	char name[];
} LoadedCode;

struct KernelNames {
	KernelLookup *lookup;
	Kallsyms *table; /* without `lookup` */
	gboolean table_tried;
	guint64 table_checked;
	GHashTable *lasting;  /* an address in the kernel itself to its name */
	GHashTable *fleeting; /* any other address to its KernelName */
	GStringChunk *strings;
	guint64 checked; /* when `fleeting` was last emptied */
	GTree *notes;
	GQueue unloaded; /* the oldest is first */
	guint64 largest_note;
};

static int compare_notes(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
	const LoadedCode *left = a, *right = b;

	if (left->start != right->start)
		return left->start < right->start ? -1 : 1;
	return ORDER(left->loaded, right->loaded);
}

KernelNames *kernel_names_new(void)
{
	KernelNames *names = g_new0(KernelNames, 1);

	names->lookup = kernel_lookup_new();
	names->lasting = g_hash_table_new(NULL, NULL);
	names->fleeting = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	names->strings = g_string_chunk_new(4096);
	names->notes = g_tree_new_full(compare_notes, NULL, g_free, NULL);
	return names;
}

void kernel_names_free(KernelNames *names)
{
	if (!names)
		return;
	kernel_lookup_free(names->lookup);
	kallsyms_free(names->table);
	g_hash_table_unref(names->lasting);
	g_hash_table_unref(names->fleeting);
	g_string_chunk_free(names->strings);
	g_tree_unref(names->notes);
	g_queue_clear(&names->unloaded);
	g_free(names);
}

const char *kernel_names_problem(const KernelNames *names)
{
	if (!names->table_tried || names->table)
		return NULL;
	return "kernel functions have no names, because " SYMBOLS " shows no addresses: set the "
	       "sysctl kernel.kptr_restrict to 0 or 1, and give smolder CAP_SYSLOG";
}

/* The last note that starts at or before an address. */
static GTreeNode *last_note_upto(const KernelNames *names, guint64 address)
{
	LoadedCode probe = {.start = address, .loaded = G_MAXUINT64};
	GTreeNode *after = g_tree_upper_bound(names->notes, &probe);

	return after ? g_tree_node_previous(after) : g_tree_node_last(names->notes);
}

static LoadedCode *add_note(KernelNames *names, guint64 address, guint32 size, const char *name,
			    guint64 time)
{
	LoadedCode *note = g_malloc(sizeof(LoadedCode) + strlen(name) + 1);

	*note = (LoadedCode){address, address + size, time, G_MAXUINT64};
	memcpy(note->name, name, strlen(name) + 1);
	if (g_tree_nnodes(names->notes) >= MAX_NOTES || g_tree_lookup_node(names->notes, note)) {
		g_free(note);
		return NULL;
	}
	g_tree_insert(names->notes, note, note);
	names->largest_note = MAX(names->largest_note, size);
	return note;
}

void kernel_names_note(KernelNames *names, guint64 address, guint32 size, const char *name,
		       gboolean loaded, guint64 time)
{
	for (LoadedCode *old;
	     (old = g_queue_peek_head(&names->unloaded)) &&
	     (old->unloaded + NOTE_AFTERLIFE < time || names->unloaded.length > MAX_NOTES / 2);)
		g_tree_remove(names->notes, g_queue_pop_head(&names->unloaded));

	GTreeNode *node = last_note_upto(names, address);
	LoadedCode *last = node ? g_tree_node_key(node) : NULL;

	if (last && (last->start != address || last->unloaded != G_MAXUINT64))
		last = NULL;
	/* Code from before our start is first heard of as it goes. */
	if (!last && !loaded)
		last = add_note(names, address, size, name, 0);
	if (last) {
		last->unloaded = time;
		g_queue_push_tail(&names->unloaded, last);
	}
	if (loaded)
		add_note(names, address, size, name, time);
}

/* The note for an address at a time. `replaced` is set if other code has been put there since. */
static const LoadedCode *find_note(const KernelNames *names, guint64 address, guint64 time,
				   gboolean *replaced)
{
	const LoadedCode *best = NULL;

	for (GTreeNode *node = last_note_upto(names, address); node;
	     node = g_tree_node_previous(node)) {
		const LoadedCode *note = g_tree_node_key(node);

		if (address - note->start >= names->largest_note)
			break;
		if (address >= note->end || time > note->unloaded)
			continue;
		if (time < note->loaded)
			*replaced = TRUE;
		else if (!best || note->unloaded < best->unloaded)
			best = note;
	}
	return best;
}

static gboolean ask_kernel(KernelNames *names, guint64 address, KernelName *name)
{
	if (names->lookup)
		return kernel_lookup_find(names->lookup, address, name);
	if (!names->table_tried)
		names->table = kallsyms_read(SYMBOLS, MODULES);
	names->table_tried = TRUE;
	return names->table && kallsyms_find(names->table, address, name);
}

static void expire(KernelNames *names, guint64 time)
{
	if (g_hash_table_size(names->lasting) + g_hash_table_size(names->fleeting) >= MAX_CACHED) {
		g_hash_table_remove_all(names->lasting);
		g_hash_table_remove_all(names->fleeting);
		g_string_chunk_clear(names->strings);
	}
	/* A sample from after the last look may be in a module that the table lacks. */
	if (names->table && time >= names->table_checked) {
		names->table_checked = g_get_monotonic_time() * MICROSECOND;
		if (kallsyms_is_stale(names->table, MODULES)) {
			g_clear_pointer(&names->table, kallsyms_free);
			names->table_tried = FALSE;
			names->checked = 0;
		}
	}
	if (time < names->checked + MODULE_TRUST)
		return;
	names->checked = time;
	g_hash_table_remove_all(names->fleeting);
}

/* "%ps" gives these no module, and the kernel has functions of its own that start alike. */
static gboolean is_bpf_program(const char *name)
{
	return (!strncmp(name, "bpf_prog_", strlen("bpf_prog_")) &&
		strspn(name + strlen("bpf_prog_"), "0123456789abcdef") == 16) ||
	       (g_str_has_prefix(name, "bpf_trampoline_") &&
		g_ascii_isdigit(name[strlen("bpf_trampoline_")]));
}

static KernelName look_up(KernelNames *names, guint64 address)
{
	KernelName found = {"[kernel]", KERNEL_MODULE};
	gboolean is_lasting = FALSE;

	if (ask_kernel(names, address, &found)) {
		g_autofree char *plain = g_strndup(found.name, unclone_length(found.name));
		gboolean is_bpf = is_bpf_program(plain);

		is_lasting = !*found.module && !is_bpf;
		found.name = g_string_chunk_insert_const(names->strings, plain);
		found.module = is_bpf ? BPF_MODULE
			       : is_lasting
				       ? KERNEL_MODULE
				       : g_string_chunk_insert_const(names->strings, found.module);
	}
	if (is_lasting)
		g_hash_table_insert(names->lasting, GSIZE_TO_POINTER(address), (char *)found.name);
	else
		g_hash_table_insert(names->fleeting, GSIZE_TO_POINTER(address),
				    g_memdup2(&found, sizeof(found)));
	return found;
}

KernelName kernel_names_find(KernelNames *names, guint64 address, guint64 time)
{
	const char *lasting = g_hash_table_lookup(names->lasting, GSIZE_TO_POINTER(address));
	gboolean replaced = FALSE;

	if (lasting)
		return (KernelName){lasting, KERNEL_MODULE};

	const LoadedCode *note = find_note(names, address, time, &replaced);

	if (note)
		return (KernelName){note->name, g_str_has_prefix(note->name, "bpf_")
							? BPF_MODULE
							: KERNEL_MODULE};
	if (replaced)
		return (KernelName){"[kernel]", KERNEL_MODULE};
	expire(names, time);

	const KernelName *known = g_hash_table_lookup(names->fleeting, GSIZE_TO_POINTER(address));

	return known ? *known : look_up(names, address);
}
