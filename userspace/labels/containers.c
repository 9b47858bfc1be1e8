#include "labels/containers.h"

#include <dirent.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/root.h"
#include "labels/cgroup.h"

#define MAX_FILE_SIZE (4 << 20)
#define MAX_DIRECTORY_ENTRIES 4096
#define MAX_NAME_LENGTH 253 /* as in Kubernetes */

void container_names_clear(ContainerNames *names)
{
	g_free(names->id);
	g_free(names->container);
	g_free(names->pod);
	g_free(names->namespace);
	g_free(names->service);
}

static void fill(char **name, const char *value)
{
	if (!*name && value && *value)
		*name = g_strndup(value, MAX_NAME_LENGTH);
}

/* Links such as /var/run must resolve in the node's tree, not in ours. */
static int open_in(int node, const char *path, int flags)
{
	return open_below(node, path, flags | O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
}

G_GNUC_PRINTF(2, 3) static json_t *read_json(int node, const char *format, ...)
{
	va_list arguments;
	struct stat status;

	va_start(arguments, format);
	g_autofree char *path = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_auto(Fd) fd = open_in(node, path, 0);

	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode) ||
	    status.st_size > MAX_FILE_SIZE)
		return NULL;

	g_autofree char *text = g_malloc(status.st_size);
	gssize length = read(fd, text, status.st_size);

	/* Specs hold limits such as 2^64 - 1, which jansson refuses as integers. */
	return length > 0 ? json_loadb(text, length, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL)
			  : NULL;
}

static GStrv list_directory(int node, const char *path)
{
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();
	int fd = open_in(node, path, O_DIRECTORY);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);

	for (guint i = 0; directory && i < MAX_DIRECTORY_ENTRIES; i++) {
		const struct dirent *entry = readdir(directory);

		if (!entry)
			break;
		if (entry->d_name[0] != '.')
			g_strv_builder_add(names, entry->d_name);
	}
	if (directory)
		closedir(directory);
	return g_strv_builder_end(names);
}

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

/* From an OCI spec's annotations or Docker's labels. */
static void take_annotations(ContainerNames *names, const json_t *annotations)
{
	/* The kubelet's own labels, which CRI-O and cri-dockerd pass on. */
	fill(&names->container, text_at(annotations, "io.kubernetes.container.name"));
	fill(&names->pod, text_at(annotations, "io.kubernetes.pod.name"));
	fill(&names->namespace, text_at(annotations, "io.kubernetes.pod.namespace"));
	/* containerd's. It leaves a pod's sandbox nameless, where the others say "POD". */
	fill(&names->container, text_at(annotations, "io.kubernetes.cri.container-name"));
	fill(&names->pod, text_at(annotations, "io.kubernetes.cri.sandbox-name"));
	fill(&names->namespace, text_at(annotations, "io.kubernetes.cri.sandbox-namespace"));
	if (!g_strcmp0(text_at(annotations, "io.kubernetes.cri.container-type"), "sandbox"))
		fill(&names->container, "POD");
	fill(&names->container, text_at(annotations, "nerdctl/name"));
	/* These put a task's id in the container's name. */
	fill(&names->service, text_at(annotations, "com.amazonaws.ecs.task-definition-family"));
	fill(&names->service, text_at(annotations, "com.docker.swarm.service.name"));
}

static void ask_containerd(ContainerNames *names, int node, const char *id)
{
	static const char *const states[] = {
		"run/containerd/io.containerd.runtime.v2.task",
		"run/k3s/containerd/io.containerd.runtime.v2.task",
		"run/k0s/containerd/io.containerd.runtime.v2.task",
		"var/snap/microk8s/common/run/containerd/io.containerd.runtime.v2.task",
	};

	for (gsize i = 0; i < G_N_ELEMENTS(states); i++) {
		g_auto(GStrv) spaces = list_directory(node, states[i]);

		for (char **space = spaces; *space && !names->container; space++) {
			json_auto_t *spec =
				read_json(node, "%s/%s/%s/config.json", states[i], *space, id);

			take_annotations(names, json_object_get(spec, "annotations"));
		}
	}
}

static void ask_crio(ContainerNames *names, int node, const char *id)
{
	json_auto_t *spec = read_json(
		node, "run/containers/storage/overlay-containers/%s/userdata/config.json", id);

	take_annotations(names, json_object_get(spec, "annotations"));
}

static void ask_docker(ContainerNames *names, int node, const char *id)
{
	json_auto_t *daemon = read_json(node, "etc/docker/daemon.json");
	const char *homes[] = {text_at(daemon, "data-root") ?: "var/lib/docker",
			       "var/snap/docker/common/var-lib-docker"};

	for (gsize i = 0; i < G_N_ELEMENTS(homes); i++) {
		json_auto_t *state =
			read_json(node, "%s/containers/%s/config.v2.json", homes[i], id);
		const char *name = text_at(state, "Name");

		take_annotations(names,
				 json_object_get(json_object_get(state, "Config"), "Labels"));
		fill(&names->container, name ? name + (*name == '/') : NULL);
	}
}

static void ask_podman(ContainerNames *names, int node, const char *id)
{
	static const char *const lists[] = {
		"var/lib/containers/storage/overlay-containers/containers.json",
		"var/lib/containers/storage/overlay-containers/volatile-containers.json",
		"run/containers/storage/overlay-containers/volatile-containers.json",
	};

	for (gsize i = 0; i < G_N_ELEMENTS(lists) && !names->container; i++) {
		json_auto_t *list = read_json(node, "%s", lists[i]);

		for (gsize k = 0; k < json_array_size(list); k++) {
			const json_t *record = json_array_get(list, k);
			const json_t *name = json_array_get(json_object_get(record, "names"), 0);

			if (!g_strcmp0(text_at(record, "id"), id))
				fill(&names->container, json_string_value(name));
		}
	}
}

/* POD_NAMESPACE_CONTAINER-ID.log, which appears only once the container has started. */
static void ask_kubelet(ContainerNames *names, int node, const char *id)
{
	g_auto(GStrv) logs = list_directory(node, "var/log/containers");
	g_autofree char *suffix = g_strdup_printf("-%s.log", id);

	for (char **log = logs; *log; log++) {
		if (!g_str_has_suffix(*log, suffix))
			continue;
		(*log)[strlen(*log) - strlen(suffix)] = '\0';

		g_auto(GStrv) parts = g_strsplit(*log, "_", -1);

		if (g_strv_length(parts) == 3) {
			fill(&names->pod, parts[0]);
			fill(&names->namespace, parts[1]);
			fill(&names->container, parts[2]);
		}
	}
}

gboolean container_names_by_id(ContainerNames *names, int node, const char *id)
{
	static void (*const sources[])(ContainerNames *, int, const char *) = {
		ask_containerd, ask_crio, ask_docker, ask_podman, ask_kubelet};

	for (gsize i = 0; i < G_N_ELEMENTS(sources) && !names->container; i++)
		sources[i](names, node, id);
	if (names->container)
		fill(&names->id, id);
	return names->container != NULL;
}

gboolean container_names_by_pod(ContainerNames *names, int node, const char *uid)
{
	g_auto(GStrv) pods = list_directory(node, "var/log/pods");

	for (char **pod = pods; *pod; pod++) {
		g_auto(GStrv) parts = g_strsplit(*pod, "_", -1);

		if (g_strv_length(parts) == 3 && g_str_equal(parts[2], uid)) {
			fill(&names->namespace, parts[0]);
			fill(&names->pod, parts[1]);
			return TRUE;
		}
	}
	return FALSE;
}

/* Does `path` pass through the cgroup that an OCI cgroupsPath asks for? */
static gboolean passes_through(const char *path, const char *wanted)
{
	g_auto(GStrv) systemd = g_strsplit(wanted, ":", -1);
	g_autofree char *whole = g_strconcat(path, "/", NULL);
	g_autofree char *clean = g_canonicalize_filename(wanted, "/");
	g_autofree char *part = g_strv_length(systemd) == 3
					? g_strdup_printf("/%s-%s.scope/", systemd[1], systemd[2])
					: g_strconcat(clean, "/", NULL);

	return *wanted == '/' ? g_str_has_prefix(whole, part) : strstr(whole, part) != NULL;
}

/* crun writes its status only after the program has started, but copies the spec before. */
static gboolean crun_holds(const json_t *spec, const char *name, const char *path)
{
	const char *wanted = text_at(json_object_get(spec, "linux"), "cgroupsPath");
	g_autofree char *plain = g_strconcat("/", name, NULL);
	g_autofree char *scope = g_strconcat(":crun:", name, NULL);

	if (wanted && *wanted)
		return passes_through(path, wanted);
	return spec && (passes_through(path, plain) || passes_through(path, scope));
}

static gboolean runc_holds(const json_t *state, const char *path)
{
	json_t *directories = json_object_get(state, "cgroup_paths");
	const char *controller;
	json_t *directory;

	/* Each is a mount point and the cgroup's path: /sys/fs/cgroup[/CONTROLLERS]/PATH. */
	json_object_foreach(directories, controller, directory)
	{
		const char *full = json_string_value(directory) ?: "";

		if (!g_str_has_prefix(full, "/sys/fs/cgroup/"))
			continue;

		const char *below = full + strlen("/sys/fs/cgroup");

		if (*controller || g_str_has_prefix(below, "/unified/"))
			below = strchr(below + 1, '/');
		if (below && passes_through(path, below))
			return TRUE;
	}
	return FALSE;
}

gboolean container_names_by_cgroup(ContainerNames *names, int node, const char *path,
				   gboolean *unsettled)
{
	g_auto(GStrv) of_crun = list_directory(node, "run/crun");
	g_auto(GStrv) of_runc = list_directory(node, "run/runc");

	/* The containers of an engine, which may be many, are found by id instead. */
	for (char **name = of_crun; *name && !names->id; name++) {
		if (container_id_is_valid(*name))
			continue;

		json_auto_t *spec = read_json(node, "run/crun/%s/config.json", *name);

		*unsettled |= !spec;
		if (crun_holds(spec, *name, path)) {
			fill(&names->id, *name);
			take_annotations(names, json_object_get(spec, "annotations"));
		}
	}
	for (char **name = of_runc; *name && !names->id; name++) {
		if (container_id_is_valid(*name))
			continue;

		json_auto_t *state = read_json(node, "run/runc/%s/state.json", *name);

		*unsettled |= !state;
		if (runc_holds(state, path))
			fill(&names->id, *name);
	}
	fill(&names->container, names->id);
	return names->id != NULL;
}

guint64 container_states_stamp(int node)
{
	static const char *const states[] = {"run/crun", "run/runc"};
	guint64 stamp = 0;
	struct stat status;

	/* Times advance only with the kernel's tick, but each container also adds a link. */
	for (gsize i = 0; i < G_N_ELEMENTS(states); i++)
		if (!fstatat(node, states[i], &status, 0))
			stamp += (guint64)status.st_ctim.tv_sec * 1000000000 +
				 status.st_ctim.tv_nsec + status.st_nlink;
	return stamp;
}
