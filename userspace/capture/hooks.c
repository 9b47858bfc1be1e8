#include "capture/hooks.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>

#include "base/error.h"
#include "base/fd.h"

/* The kernel waits about 0.1 s for each uprobe that goes, and half of that can overlap. */
#define FEW_LINKS 8
#define DETACHING_THREADS 64

static void destroy_link(void *link, G_GNUC_UNUSED void *context)
{
	bpf_link__destroy(link);
}

void hooks_detach(Hooks *hooks)
{
	g_autoptr(GPtrArray) links = g_steal_pointer(&hooks->links);
	GThreadPool *pool =
		links && links->len > FEW_LINKS
			? g_thread_pool_new(destroy_link, NULL,
					    (int)MIN(links->len, DETACHING_THREADS), TRUE, NULL)
			: NULL;

	for (guint i = links ? links->len : 0; i--;) {
		if (pool)
			g_thread_pool_push(pool, links->pdata[i], NULL);
		else
			bpf_link__destroy(links->pdata[i]);
	}
	if (pool)
		g_thread_pool_free(pool, FALSE, TRUE);
}

struct bpf_program *hooks_program(const Hooks *hooks, const char *name)
{
	return bpf_object__find_program_by_name(hooks->object, name);
}

int hooks_map(const Hooks *hooks, const char *name)
{
	return bpf_object__find_map_fd_by_name(hooks->object, name);
}

gboolean hooks_keep(Hooks *hooks, struct bpf_link *link)
{
	if (!link)
		return FALSE;
	if (!hooks->links)
		hooks->links = g_ptr_array_new();
	g_ptr_array_add(hooks->links, link);
	return TRUE;
}

gboolean hooks_attach(Hooks *hooks, const char *program, GError **error)
{
	const struct bpf_program *found = hooks_program(hooks, program);

	return hooks_keep(hooks, bpf_program__attach(found)) ||
	       error_failed(error, "cannot attach to %s: %s: use a kernel with CONFIG_BPF_EVENTS=y",
			    bpf_program__section_name(found), g_strerror(errno));
}

void hooks_set_members(const Hooks *hooks, GHashTable *ids)
{
	g_autofree struct members *members = g_new0(struct members, 1);
	g_autoptr(GList) list = ids ? g_hash_table_get_keys(ids) : NULL;

	if (!ids)
		memset(members, 0xff, sizeof(*members));
	for (const GList *link = list; link; link = link->next) {
		guint id = GPOINTER_TO_UINT(link->data) % MAX_PID;

		members->bits[id / 64] |= 1ULL << id % 64;
	}
	bpf_map_update_elem(hooks_map(hooks, "own_members"), &(guint32){0}, members, BPF_ANY);
}

gboolean hooks_set_cgroup(const Hooks *hooks, const char *directory)
{
	int map = hooks_map(hooks, "own_cgroup");

	if (!directory)
		return !bpf_map_delete_elem(map, &(guint32){0});

	g_auto(Fd) cgroup = open(directory, O_RDONLY | O_CLOEXEC);

	return cgroup >= 0 && !bpf_map_update_elem(map, &(guint32){0}, &cgroup, BPF_ANY);
}

struct source_state *hooks_read_states(const Hooks *hooks)
{
	struct source_state *each = g_new0(struct source_state, libbpf_num_possible_cpus());

	bpf_map_lookup_elem(hooks_map(hooks, "own_state"), &(guint32){0}, each);
	return each;
}
