#include "labels/labels.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/file_identity.h"
#include "labels/cgroup.h"
#include "labels/containers.h"

#define MAX_CACHED_CGROUPS 1024
#define SHORT_ID_LENGTH 12
/* Kubernetes spells the generated parts of a name with these. */
#define GENERATED "[bcdfghjklmnpqrstvwxz2456789]"

struct Labeller {
	GArray *nodes;	   /* descriptors of directories that may hold the node's files */
	GHashTable *cache; /* the text of /proc/PID/cgroup -> CachedLabels */
};

typedef struct {
	char *service; /* NULL where the executable decides */
	GStrv others;
	gint64 expiry; /* by g_get_monotonic_time() */
	guint64 stamp; /* of the runtimes' states */
} CachedLabels;

static void answer_free(void *data)
{
	CachedLabels *answer = data;

	g_free(answer->service);
	g_strfreev(answer->others);
	g_free(answer);
}

Labeller *labeller_new_under(const char *const *directories)
{
	Labeller *labeller = g_new(Labeller, 1);
	struct stat last = {0};

	labeller->nodes = g_array_new(FALSE, FALSE, sizeof(Fd));
	g_array_set_clear_func(labeller->nodes, (GDestroyNotify)fd_close);
	labeller->cache = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, answer_free);
	for (; *directories; directories++) {
		g_auto(Fd) fd = open(*directories, O_PATH | O_DIRECTORY | O_CLOEXEC);
		struct stat status;

		if (fd < 0 || fstat(fd, &status) ||
		    (status.st_dev == last.st_dev && status.st_ino == last.st_ino))
			continue;
		last = status;
		g_array_append_val(labeller->nodes, fd);
		fd = -1;
	}
	return labeller;
}

Labeller *labeller_new(void)
{
	return labeller_new_under((const char *const[]){"/proc/1/root", "/host", "/", NULL});
}

void labeller_free(Labeller *labeller)
{
	if (!labeller)
		return;
	g_array_unref(labeller->nodes);
	g_hash_table_unref(labeller->cache);
	g_free(labeller);
}

/* A pod's name without what its controller added. Only the API server knows the owner itself. */
static char *workload_of(const char *pod)
{
	static const char *const endings[] = {
		/* Five characters after a prefix that was cut to 58: in its hash or time, or
		   before. */
		"^(?=.{57}[^-]" GENERATED "{5}$)(.+?)(?:-" GENERATED "{1,10}|-[0-9]+)?.{5}$",
		"^(.+)-" GENERATED "{6,10}-" GENERATED "{5}$", /* Deployment */
		/* A CronJob's time and an indexed Job's index; a Job or DaemonSet has neither. */
		"^(.+?)(?:-[0-9]+){0,2}-" GENERATED "{5}$", "^(.+)-[0-9]{1,4}$", /* StatefulSet */
	};
	char *name = NULL;

	for (gsize i = 0; !name && i < G_N_ELEMENTS(endings); i++)
		name = name_part(endings[i], pod);
	return name ?: g_strdup(pod);
}

static char *service_of(const CgroupFacts *facts, const ContainerNames *names)
{
	/* A static pod has a hash for a UID, and is named NAME-NODE: its container says more. */
	if (names->pod && !(facts->pod_uid && !strchr(facts->pod_uid, '-') && names->container))
		return workload_of(names->pod);
	if (names->service)
		return g_strdup(names->service);
	if (names->container)
		return name_part("^(.+)-" NOMAD_ALLOCATION "$", names->container)
			       ?: g_strdup(names->container);
	/* An LXC container is a whole system, with services of its own. */
	return g_strdup(facts->unit ?: facts->lxc);
}

/* Returns how many microseconds the names can be trusted for. */
static gint64 find_names(const Labeller *labeller, const CgroupFacts *facts, ContainerNames *names)
{
	const GPtrArray *ids = facts->container_ids;
	gboolean unsettled = FALSE;

	for (guint n = 0; n < labeller->nodes->len; n++) {
		int node = g_array_index(labeller->nodes, Fd, n);

		/* Outermost first, so that a container cannot pose as another from inside. */
		for (guint i = 0; i < ids->len; i++)
			if (container_names_by_id(names, node, ids->pdata[i]))
				return G_TIME_SPAN_HOUR;
		if (facts->pod_uid && !names->pod)
			container_names_by_pod(names, node, facts->pod_uid);
		if (!ids->len && strlen(facts->path) > 1 &&
		    container_names_by_cgroup(names, node, facts->path, &unsettled))
			break;
	}
	if (ids->len) {
		names->id = g_strdup(ids->pdata[0]);
		names->container = g_strndup(names->id, SHORT_ID_LENGTH);
	}
	return unsettled ? 0 : G_TIME_SPAN_SECOND;
}

static void add_label(GStrvBuilder *labels, const char *key, const char *value)
{
	if (value && *value)
		g_strv_builder_add_many(labels, key, value, NULL);
}

static CachedLabels *answer_new(const Labeller *labeller, const char *cgroups)
{
	g_autoptr(GStrvBuilder) labels = g_strv_builder_new();
	g_auto(ContainerNames) names = {0};
	g_auto(CgroupFacts) facts;
	CachedLabels *answer = g_new(CachedLabels, 1);

	cgroup_facts_parse(&facts, cgroups);
	answer->expiry = g_get_monotonic_time() + find_names(labeller, &facts, &names);
	answer->service = service_of(&facts, &names);
	add_label(labels, "cgroup", facts.path);
	add_label(labels, "container", names.container ?: facts.lxc);
	add_label(labels, "container_id", names.id);
	add_label(labels, "pod", names.pod);
	add_label(labels, "namespace", names.namespace);
	answer->others = g_strv_builder_end(labels);
	return answer;
}

static char *service_of_executable(const char *path)
{
	g_autofree char *plain = path_undeleted(path);

	return *plain ? g_path_get_basename(plain) : g_strdup("kernel");
}

static gboolean has_expired(G_GNUC_UNUSED void *cgroups, void *answer, void *now)
{
	return ((const CachedLabels *)answer)->expiry <= *(const gint64 *)now;
}

/* Most cgroups that come and go are never asked about again. */
static void make_room(GHashTable *cache)
{
	g_hash_table_foreach_remove(cache, has_expired, &(gint64){g_get_monotonic_time()});
	if (g_hash_table_size(cache) >= MAX_CACHED_CGROUPS)
		g_hash_table_remove_all(cache);
}

GStrv labeller_describe(Labeller *labeller, const LabelSubject *subject)
{
	CachedLabels *answer = g_hash_table_lookup(labeller->cache, subject->cgroups);
	guint64 stamp = 0;

	for (guint n = 0; n < labeller->nodes->len; n++)
		stamp += container_states_stamp(g_array_index(labeller->nodes, Fd, n));
	if (!answer || answer->stamp != stamp || answer->expiry <= g_get_monotonic_time()) {
		if (!answer)
			make_room(labeller->cache);
		answer = answer_new(labeller, subject->cgroups);
		answer->stamp = stamp;
		g_hash_table_insert(labeller->cache, g_strdup(subject->cgroups), answer);
	}

	g_autoptr(GStrvBuilder) labels = g_strv_builder_new();
	g_autofree char *program = service_of_executable(subject->executable);

	add_label(labels, LABEL_SERVICE, answer->service ?: program);
	g_strv_builder_addv(labels, (const char **)answer->others);
	return g_strv_builder_end(labels);
}
