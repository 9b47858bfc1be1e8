#include "capture/hooks.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>

#include "base/error.h"
#include "base/fd.h"

void hooks_detach(Hooks *hooks)
{
	for (guint i = hooks->links ? hooks->links->len : 0; i--;)
		bpf_link__destroy(hooks->links->pdata[i]);
	g_clear_pointer(&hooks->links, g_ptr_array_unref);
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
