#include "collector/identity.h"

#include "labels/labels.h"
#include "process/procfs.h"

#define MAX_CGROUPS 4096
#define PROMPT_READ (20 * MILLISECOND)

/*
 * A sample has only a key for its cgroups, and /proc is read later. The text is confirmed when the
 * same process has the same key after that.
 */
typedef struct {
	char *text; /* a GRefString */
	gboolean is_confirmed;
} KnownCgroups;

struct Identities {
	const CollectorConfig *config;
	const Clocks *clocks;
	Labeller *labeller;
	GHashTable *cgroups; /* KnownCgroups, by key */
	guint64 serial;
};

ProcessLabels *process_labels_ref(ProcessLabels *labels)
{
	return g_rc_box_acquire(labels);
}

static void labels_clear(void *labels)
{
	g_strfreev(((ProcessLabels *)labels)->pairs);
}

void process_labels_unref(ProcessLabels *labels)
{
	g_rc_box_release_full(labels, labels_clear);
}

void identity_clear(Identity *identity)
{
	g_clear_pointer(&identity->labels, process_labels_unref);
	g_clear_pointer(&identity->cgroups, g_ref_string_release);
	g_clear_pointer(&identity->left, g_ref_string_release);
	g_free(identity->own_service);
}

static void known_free(void *known)
{
	g_ref_string_release(((KnownCgroups *)known)->text);
	g_free(known);
}

Identities *identities_new(const CollectorConfig *config, const Clocks *clocks)
{
	Identities identities = {config, clocks, labeller_new(),
				 g_hash_table_new_full(NULL, NULL, NULL, known_free), 0};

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

static void remember_cgroups(Identities *identities, const Identity *identity,
			     gboolean is_confirmed)
{
	KnownCgroups known = {g_ref_string_acquire(identity->cgroups), is_confirmed};

	if (g_hash_table_size(identities->cgroups) == MAX_CGROUPS)
		g_hash_table_remove_all(identities->cgroups);
	g_hash_table_insert(identities->cgroups, GSIZE_TO_POINTER(identity->cgroup),
			    g_memdup2(&known, sizeof(known)));
}

/* A process that is gone gets what another with its key had. */
static void find_cgroups(Identities *identities, Identity *identity, const Process *process,
			 guint64 time)
{
	guint64 now = clocks_now(identities->clocks);
	const KnownCgroups *known =
		g_hash_table_lookup(identities->cgroups, GSIZE_TO_POINTER(identity->cgroup));
	gboolean is_confirmed = known && known->is_confirmed;
	g_autofree char *text = is_confirmed ? NULL : procfs_read(process->thread, "cgroup");

	g_clear_pointer(&identity->cgroups, g_ref_string_release);
	identity->read_at = 0;
	/*
	 * If /proc shows the cgroups that it left, it has probably gone back there since. But a
	 * return also gives them a new key, so a reading just after the sample is believed.
	 */
	if (text && (g_strcmp0(text, identity->left) != 0 || now < time + PROMPT_READ)) {
		identity->cgroups = g_ref_string_new(text);
		identity->read_at = now;
		if (!identity->left)
			remember_cgroups(identities, identity, FALSE);
	} else if (known) {
		identity->cgroups = g_ref_string_acquire(known->text);
		g_clear_pointer(&identity->left, g_ref_string_release);
	}
}

static GStrv describe(const Identities *identities, const Process *process, const char *cgroups,
		      const char *executable)
{
	LabelSubject subject = {process->pid, cgroups ?: "", executable, process->root};
	g_auto(GStrv) own = labeller_describe(identities->labeller, &subject);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	for (char **word = own; *word; word++)
		g_strv_builder_add(builder, *word);
	for (char **word = identities->config->labels; word && *word; word++)
		g_strv_builder_add(builder, *word);
	return g_strv_builder_end(builder);
}

static gboolean ask_rule(const Identities *identities, ProcessRule *rule, const Process *process,
			 char **pairs, const char *name)
{
	guint length = g_strv_length(pairs);
	g_autofree char *pid = g_strdup_printf("%d", process->pid);
	const char *more[] = {LABEL_PROCESS, name, "pid", pid, NULL};
	g_autofree char **all = g_new(char *, length + G_N_ELEMENTS(more));

	memcpy(mempcpy(all, pairs, length * sizeof(*all)), more, sizeof(more));
	return rule(identities->config->context, all);
}

/* A process cannot get past a rule by the name that it takes, but it can fall under one. */
static void take_own_service(const Identities *identities, Identity *identity,
			     const Process *process)
{
	ProcessRule *exclude = identities->config->exclude;
	const ProcessLabels *labels = identity->labels;

	for (char **pair = labels->pairs; *pair; pair += 2) {
		if (!g_str_equal(*pair, "service"))
			continue;
		g_free(pair[1]);
		pair[1] = g_strdup(identity->own_service);
	}
	if (exclude && ask_rule(identities, exclude, process, labels->pairs, labels->name))
		identity->admission = ADMISSION_NO;
}

static void relabel(Identities *identities, Identity *identity, const Process *process,
		    gboolean is_kernel_thread)
{
	ProcessLabels *labels = g_rc_box_new0(ProcessLabels);

	g_strlcpy(labels->name, identity->name, sizeof(labels->name));
	labels->serial = ++identities->serial;
	/* Inside exec there is no executable yet, and the process's name is its file's. */
	labels->pairs = describe(identities, process, identity->cgroups,
				 is_kernel_thread ? "" : process->executable ?: labels->name);
	g_clear_pointer(&identity->labels, process_labels_unref);
	identity->labels = labels;
	identity->had_executable = process->executable != NULL;
	/* A rule must not fail open, and a process that has moved once may have moved again. */
	if (!identities->config->admit)
		identity->admission = ADMISSION_YES;
	else if (identities->config->admit_needs_cgroups && (!identity->cgroups || identity->left))
		identity->admission = ADMISSION_UNKNOWN;
	else
		identity->admission = ask_rule(identities, identities->config->admit, process,
					       labels->pairs, labels->name)
					      ? ADMISSION_YES
					      : ADMISSION_NO;
	if (identity->own_service)
		take_own_service(identities, identity, process);
}

void identities_update(Identities *identities, Identity *identity, const Process *process,
		       const struct sample_record *record)
{
	gboolean is_stale = !identity->labels ||
			    strncmp(identity->name, record->process, sizeof(identity->name)) ||
			    identity->had_executable != (process->executable != NULL);

	identity->has_moved = identity->labels && identity->cgroup != record->cgroup;
	identity->cgroup = record->cgroup;
	memcpy(identity->name, record->process, sizeof(identity->name));
	if (identity->has_moved && !identity->left)
		identity->left = g_steal_pointer(&identity->cgroups) ?: g_ref_string_new("");
	if (identity->has_moved)
		g_clear_pointer(&identity->cgroups, g_ref_string_release);
	if (!identity->cgroups && (!identity->labels || identity->has_moved || !process->ended)) {
		find_cgroups(identities, identity, process, record->time);
		is_stale |= identity->has_moved || identity->cgroups;
	} else if (identity->read_at && record->time > identity->read_at) {
		remember_cgroups(identities, identity, TRUE);
		identity->read_at = 0;
		is_stale |= identity->left != NULL;
		g_clear_pointer(&identity->left, g_ref_string_release);
	}
	if (is_stale)
		relabel(identities, identity, process, record->is_kernel_thread);
}

void identities_rename(Identities *identities, Identity *identity, const Process *process,
		       const char *service)
{
	if (!g_strcmp0(identity->own_service, service))
		return;
	g_free(identity->own_service);
	identity->own_service = g_strdup(service);
	relabel(identities, identity, process, FALSE);
}

gboolean identities_admit_now(Identities *identities, const Process *process)
{
	if (!identities->config->admit)
		return TRUE;

	g_autofree char *cgroups = procfs_read(process->thread, "cgroup");
	g_autofree char *name = procfs_read(process->pid, "comm");

	if (!cgroups || !name)
		return FALSE;
	name[strcspn(name, "\n")] = '\0';

	g_auto(GStrv) pairs = describe(identities, process, cgroups, process->executable ?: name);

	return ask_rule(identities, identities->config->admit, process, pairs, name);
}

ProcessLabels *identities_label_now(Identities *identities, const Process *process,
				    const char *cgroups, const char *service)
{
	g_autofree char *name = procfs_read(process->pid, "comm");

	if (!name)
		return NULL;

	Identity identity = {.cgroups = g_ref_string_new(cgroups),
			     .own_service = g_strdup(service)};

	name[strcspn(name, "\n")] = '\0';
	g_strlcpy(identity.name, name, sizeof(identity.name));
	relabel(identities, &identity, process, FALSE);

	ProcessLabels *labels =
		identity.admission == ADMISSION_YES ? g_steal_pointer(&identity.labels) : NULL;

	identity_clear(&identity);
	return labels;
}
