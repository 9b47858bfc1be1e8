#include "capture/family.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/error.h"
#include "capture/hooks.h"
#include "capture/process_list.h"

#define FAMILY_BYTES (FAMILY_BLOCKS * sizeof(struct family_block))
/* Each listing finds only what was forked during the one before. */
#define MAX_LISTINGS 8

struct Family {
	Hooks hooks;
	guint64 *bits;
};
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Family, family_free)

/* Returns whether any was new. */
static gboolean add_processes(Family *family, const GArray *pids, guint from)
{
	gboolean has_news = FALSE;

	for (guint i = from; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		guint64 bit = 1ULL << pid % 64;

		has_news |= !(__atomic_fetch_or(&family->bits[pid % MAX_PID / 64], bit,
						__ATOMIC_SEQ_CST) &
			      bit);
	}
	return has_news;
}

Family *family_new(struct bpf_object *object, Scope *scope, GError **error)
{
	g_autoptr(Family) family = g_new0(Family, 1);
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));

	g_array_append_vals(pids, scope_pids(scope)->data, scope_pids(scope)->len);
	family->hooks.object = object;
	family->bits = mmap(NULL, FAMILY_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
			    hooks_map(&family->hooks, "family"), 0);
	if (family->bits == MAP_FAILED) {
		(void)error_failed(error, "cannot map the table of processes: %s",
				   g_strerror(errno));
		return NULL;
	}
	family_follow_scope(family, scope);
	if (!hooks_attach(&family->hooks, "on_fork", error) ||
	    !hooks_attach(&family->hooks, "on_runtime", error))
		return NULL;
	/* The kernel adds only the children that are forked after their parent was added. */
	for (guint listing = 0, known = 0;
	     add_processes(family, pids, known) && scope_kind(scope) == TARGET_PIDS &&
	     listing < MAX_LISTINGS;
	     listing++) {
		known = pids->len;
		process_list_add_descendants(pids);
	}
	return g_steal_pointer(&family);
}

void family_free(Family *family)
{
	if (!family)
		return;
	family_stop(family);
	if (family->bits != MAP_FAILED)
		munmap(family->bits, FAMILY_BYTES);
	g_free(family);
}

void family_follow_scope(Family *family, const Scope *scope)
{
	hooks_set_cgroup(&family->hooks, scope_cgroup(scope));
}

void family_stop(Family *family)
{
	hooks_detach(&family->hooks);
}

gboolean family_has(const Family *family, pid_t pid)
{
	guint id = (guint)pid % MAX_PID;

	return (__atomic_load_n(&family->bits[id / 64], __ATOMIC_RELAXED) >> id % 64 & 1) != 0;
}

struct family_state family_times(const Family *family)
{
	g_autofree struct source_state *each = hooks_read_states(&family->hooks);
	struct family_state sum = {0};

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		sum.runtime += each[cpu].family.runtime;
		sum.strayed += each[cpu].family.strayed;
	}
	return sum;
}
