#include "collector/identity.h"

#include "labels/labels.h"
#include "process/procfs.h"
#include "profile/profile.h"

#define MAX_CGROUPS 4096

struct Identities {
	const Clocks *clocks;
	Labeller *labeller;
	char **labels;
	gboolean (*admit)(void *context, char **labels);
	void *context;
	GHashTable *cgroups; /* a sample's `cgroup` to the text of /proc/PID/cgroup */
	guint64 serial;
};

Identities *identities_new(const Clocks *clocks, char **labels,
			   gboolean (*admit)(void *context, char **labels), void *context)
{
	Identities identities = {
		clocks,
		labeller_new(),
		labels,
		admit,
		context,
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ref_string_release),
		0};

	return g_memdup2(&identities, sizeof(identities));
}

void identities_free(Identities *identities)
{
	if (!identities)
		return;
	labeller_free(identities->labeller);
	g_hash_table_unref(identities->cgroups);
	g_free(identities);
}

static void identity_free(void *identity)
{
	g_strfreev(((Identity *)identity)->labels);
	g_free(identity);
}

/* If the process is gone and its cgroups are new to us, its parent's text stays. */
static void find_cgroups(Identities *identities, Process *process, guint64 key, Identity *identity)
{
	char *known = g_hash_table_lookup(identities->cgroups, GSIZE_TO_POINTER(key));
	g_autofree char *text = known ? NULL : procfs_read(process->thread, "cgroup");

	identity->read_at = text ? clocks_now(identities->clocks) : 0;
	if (!known && !text)
		return;
	g_clear_pointer(&process->cgroups, g_ref_string_release);
	process->cgroups = known ? g_ref_string_acquire(known) : g_ref_string_new(text);
}

/* The process was in the same cgroups before and after /proc was read, so the text is theirs. */
static void remember_cgroups(Identities *identities, const Process *process, Identity *identity)
{
	if (g_hash_table_size(identities->cgroups) == MAX_CGROUPS)
		g_hash_table_remove_all(identities->cgroups);
	g_hash_table_insert(identities->cgroups, GSIZE_TO_POINTER(identity->cgroup),
			    g_ref_string_acquire(process->cgroups));
	identity->read_at = 0;
}

static gboolean admit(const Identities *identities, const Process *process,
		      const Identity *identity)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autofree char *pid = g_strdup_printf("%d", process->pid);

	g_strv_builder_addv(builder, (const char **)identity->labels);
	g_strv_builder_add_many(builder, LABEL_PROCESS, identity->name, "pid", pid, NULL);

	g_auto(GStrv) labels = g_strv_builder_end(builder);

	return identities->admit(identities->context, labels);
}

static void describe(Identities *identities, Process *process, const struct sample_record *record,
		     Identity *identity)
{
	/* Inside exec there is no executable yet, and the process's name is its file's. */
	const char *executable = record->is_kernel_thread ? "" : process->executable ?: identity->name;
	LabelSubject subject = {process->pid, process->cgroups ?: "", executable, process->root};
	g_auto(GStrv) own = labeller_describe(identities->labeller, &subject);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_addv(builder, (const char **)own);
	if (identities->labels)
		g_strv_builder_addv(builder, (const char **)identities->labels);
	g_strfreev(identity->labels);
	identity->labels = g_strv_builder_end(builder);
	identity->serial = ++identities->serial;
	identity->had_executable = process->executable != NULL;
	identity->is_admitted = !identities->admit || admit(identities, process, identity);
}

const Identity *identities_update(Identities *identities, Process *process,
				  const struct sample_record *record)
{
	Identity *identity = process_slot(process, SLOT_LABELS, sizeof(Identity), identity_free);
	gboolean is_new = !identity->serial;
	gboolean is_renamed = strncmp(identity->name, record->process, sizeof(identity->name) - 1);

	identity->has_moved = !is_new && identity->cgroup != record->cgroup;
	if (!identity->has_moved && identity->read_at && record->time > identity->read_at)
		remember_cgroups(identities, process, identity);
	if (is_new || identity->has_moved)
		find_cgroups(identities, process, record->cgroup, identity);
	else if (!is_renamed && identity->had_executable == (process->executable != NULL))
		return identity;
	identity->cgroup = record->cgroup;
	memcpy(identity->name, record->process, sizeof(identity->name) - 1);
	describe(identities, process, record, identity);
	return identity;
}

const Identity *identity_of(const Process *process)
{
	return process->slots[SLOT_LABELS].data;
}
