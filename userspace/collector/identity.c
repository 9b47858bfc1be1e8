#include "collector/identity.h"

#include "process/labels.h"
#include "process/procfs.h"
#include "profile/profile.h"

#define ROOT_CGROUP_ID 1
#define MAX_CGROUPS 4096

struct Identities {
	Labeller *labeller;
	char **labels;
	gboolean (*admit)(void *context, char **labels);
	void *context;
	GHashTable *cgroups; /* a cgroup's id to /proc/PID/cgroup, as read from a process in it */
	guint64 serial;
};

Identities *identities_new(char **labels, gboolean (*admit)(void *context, char **labels),
			   void *context)
{
	Identities identities = {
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

/* If the process is gone, another's text for the same cgroup will do, or else its parent's. */
static void read_cgroups(Identities *identities, Process *process,
			 const struct sample_record *record)
{
	void *id = GSIZE_TO_POINTER(record->cgroup);
	char *cgroups = g_hash_table_lookup(identities->cgroups, id);
	g_autofree char *text =
		process->ended && cgroups ? NULL : procfs_read(process->thread, "cgroup");

	if (text) {
		cgroups = g_ref_string_new_intern(text);
		if (g_hash_table_size(identities->cgroups) == MAX_CGROUPS)
			g_hash_table_remove_all(identities->cgroups);
		if (record->cgroup != ROOT_CGROUP_ID)
			g_hash_table_insert(identities->cgroups, id, g_ref_string_acquire(cgroups));
	} else if (cgroups) {
		g_ref_string_acquire(cgroups);
	} else {
		return;
	}
	g_clear_pointer(&process->cgroups, g_ref_string_release);
	process->cgroups = cgroups;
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
	if (is_new || identity->has_moved)
		read_cgroups(identities, process, record);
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
