#include "labels/cgroup.h"

#include <string.h>

#define HEX_DIGITS "0123456789abcdef"
/* A workload with a delegated cgroup can nest as many look-alikes as it likes. */
#define MAX_NESTED_CONTAINERS 4

gboolean container_id_is_valid(const char *text)
{
	return strspn(text, HEX_DIGITS) == CONTAINER_ID_LENGTH && !text[CONTAINER_ID_LENGTH];
}

char *name_part(const char *pattern, const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

/* ID, ENGINE-ID, ENGINE-ID.scope or SLICE:ENGINE:ID, by cgroup driver. */
static char *container_id_in(const char *component)
{
	gsize end = strlen(component);

	if (g_str_has_suffix(component, ".scope"))
		end -= strlen(".scope");
	/* conmon, the monitor of CRI-O and Podman, has the id too but is outside the container. */
	if (end < CONTAINER_ID_LENGTH || strstr(component, "-conmon-"))
		return NULL;

	gsize start = end - CONTAINER_ID_LENGTH;

	if (start && !strchr("-:", component[start - 1]))
		return NULL;
	if (strspn(component + start, HEX_DIGITS) != CONTAINER_ID_LENGTH)
		return NULL;
	return g_strndup(component + start, CONTAINER_ID_LENGTH);
}

/* podUID, or kubepods-QOS-podUID.slice with '_' for '-'. A static pod's UID is a bare hash. */
static char *pod_uid_in(const char *component)
{
	const char *mark =
		g_str_has_prefix(component, "pod") ? component : strstr(component, "-pod");

	if (!mark)
		return NULL;

	const char *uid = mark + strlen(*mark == '-' ? "-pod" : "pod");
	gsize length = strspn(uid, HEX_DIGITS "-_");

	if (length != 32 && length != 36)
		return NULL;
	return g_strdelimit(g_strndup(uid, length), "_", '-');
}

static char *service_in(const char *unit)
{
	/* systemd-run makes up a new name each time, and an instance may be one per connection. */
	if (!g_str_has_suffix(unit, ".service") || g_str_has_prefix(unit, "run-"))
		return NULL;

	gsize length = MIN(strcspn(unit, "@"), strlen(unit) - strlen(".service"));
	GString *name = g_string_new_len(unit, (gssize)length);

	g_string_replace(name, "\\x2d", "-", 0);
	return g_string_free(name, !name->len);
}

static void parse_path(CgroupFacts *facts, const char *path)
{
	g_auto(GStrv) components = g_strsplit(path, "/", -1);

	*facts = (CgroupFacts){.path = g_strdup(path),
			       .container_ids = g_ptr_array_new_with_free_func(g_free)};
	for (char **at = components; *at; at++) {
		if (!facts->pod_uid)
			facts->pod_uid = pod_uid_in(*at);

		g_autofree char *id = container_id_in(*at);

		if (id && facts->container_ids->len < MAX_NESTED_CONTAINERS)
			g_ptr_array_add(facts->container_ids, g_steal_pointer(&id));
		/* The innermost unit decides: a terminal's scope is not its user's manager. */
		if (g_str_has_suffix(*at, ".service") || g_str_has_suffix(*at, ".scope")) {
			g_free(facts->unit);
			facts->unit = service_in(*at);
		}
	}
	/* LXD and Incus too. Proxmox and LXC before 4.0 have a folder for all containers. */
	if (g_str_has_prefix(path, "/lxc"))
		facts->lxc = name_part("^/lxc(?:\\.payload[./]|/)([^/]+)", path);
	if (g_str_has_prefix(path, "/nomad") && !facts->unit)
		facts->unit =
			name_part("/" NOMAD_ALLOCATION "[.-]([^/]+?)(?:\\.scope)?(?:/|$)", path);
}

/* 0 for a hierarchy that tells nothing. On a hybrid host a runtime may use only version 1. */
static int rank(const CgroupFacts *facts, const char *controllers)
{
	int trust = !*controllers ? 3 : g_str_equal(controllers, "name=systemd") ? 2 : 1;

	if (g_str_equal(facts->path, "/"))
		return 0;
	return facts->container_ids->len ? trust + 3 : trust;
}

void cgroup_facts_parse(CgroupFacts *facts, const char *cgroups)
{
	g_auto(GStrv) lines = g_strsplit(cgroups, "\n", -1);
	int best = -1;

	parse_path(facts, "");
	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
		CgroupFacts candidate;

		if (g_strv_length(fields) != 3)
			continue;
		parse_path(&candidate, fields[2]);

		int worth = rank(&candidate, fields[1]);

		if (worth > best) {
			cgroup_facts_clear(facts);
			*facts = candidate;
			best = worth;
		} else {
			cgroup_facts_clear(&candidate);
		}
	}
}

void cgroup_facts_clear(CgroupFacts *facts)
{
	g_free(facts->path);
	g_ptr_array_unref(facts->container_ids);
	g_free(facts->pod_uid);
	g_free(facts->unit);
	g_free(facts->lxc);
}
