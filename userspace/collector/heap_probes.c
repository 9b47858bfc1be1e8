#include "collector/heap_probes.h"

#include "collector/heap_finder.h"
#include "collector/unseen_heaps.h"
#include "process/procfs.h"
#include "process/table.h"

/* Just under the agent's tick. */
#define REVIEW_PAUSE (900 * MILLISECOND)
/* For one that has no probes, and so loses nothing by waiting. */
#define IDLE_PAUSE (10 * SECOND)

typedef struct {
	Process *process;
	HeapSites found;
	gboolean has_new_sites;
	Vetting vetting;
	ProcessProbes *probes; /* or NULL */
	guint64 due;
} Probed;

struct HeapProbes {
	const Services *services;
	GHashTable *each; /* Probed, by Process */
};

HeapProbes *heap_probes_new(const Services *services)
{
	return g_memdup2(&(HeapProbes){services, g_hash_table_new(NULL, NULL)}, sizeof(HeapProbes));
}

static void probed_free(const HeapProbes *probes, Probed *probed)
{
	if (probed->probes)
		capture_unprobe_process(probes->services->capture, probed->probes);
	g_array_unref(probed->found.sites);
	vetting_clear(&probed->vetting);
	process_unref(probed->process);
	g_free(probed);
}

void heap_probes_free(HeapProbes *probes)
{
	if (!probes)
		return;

	g_autoptr(GList) all = g_hash_table_get_values(probes->each);

	for (const GList *link = all; link; link = link->next)
		probed_free(probes, link->data);
	g_hash_table_unref(probes->each);
	g_free(probes);
}

static gboolean are_alike(const GArray *sites, const GArray *others)
{
	return sites->len == others->len &&
	       (!sites->len || !memcmp(sites->data, others->data, sites->len * sizeof(HeapSite)));
}

Answer heap_probes_examine(HeapProbes *probes, Process *process)
{
	HeapSites found;
	Answer answer = capture_find_heap_sites(probes->services->capture, process, &found);

	if (answer != ANSWER_READY)
		return answer;
	if (!found.sites) {
		capture_note_heap_source(probes->services->capture, found.kind);
		return answer;
	}

	Probed *probed = g_hash_table_lookup(probes->each, process);

	if (probed) {
		probed->has_new_sites |= !are_alike(found.sites, probed->found.sites);
		g_array_unref(probed->found.sites);
	} else {
		probed = g_new0(Probed, 1);
		probed->process = process_ref(process);
		g_hash_table_insert(probes->each, process, probed);
	}
	probed->found = found;
	probed->due = 0;
	return answer;
}

/* Its frees will not be seen from now on. */
static void unprobe(const HeapProbes *probes, Probed *probed, Gauges *gauges)
{
	if (!probed->probes)
		return;
	capture_unprobe_process(probes->services->capture, g_steal_pointer(&probed->probes));
	if (probed->found.kind == HEAP_SOURCE_PROBES && procfs_is_alive(probed->process->pid))
		gauges_forget_heap(gauges, probed->process);
}

static void tell(const HeapProbes *probes, const Process *process, const char *meaning)
{
	if (process->executable && procfs_live_thread(process->pid))
		unseen_heaps_tell(probes->services->unseen_heaps, process->executable, meaning);
}

/* Without its buffers, a JVM calls a hook for every object. It may have yet to read its options. */
static gboolean lacks_tlabs(const Probed *probed)
{
	guint8 flag;

	return probed->found.kind == HEAP_SOURCE_JAVA &&
	       process_read(probed->process, probed->found.flag_at, &flag, sizeof(flag)) && !flag;
}

/* FALSE once there is nothing more to do with it. */
static gboolean review(const HeapProbes *probes, Probed *probed, Gauges *gauges)
{
	Capture *capture = probes->services->capture;
	Process *process = probed->process;
	Standing standing =
		heap_finder_vet(probes->services->heap_finder, process, &probed->vetting);

	if (standing != STANDING_ADMITTED || probed->has_new_sites)
		unprobe(probes, probed, gauges);
	probed->has_new_sites = FALSE;
	if (standing != STANDING_ADMITTED)
		return standing != STANDING_GONE;
	if (lacks_tlabs(probed)) {
		tell(probes, process,
		     "is a JVM with -XX:-UseTLAB, where a probe would slow every allocation, so its heap is not seen");
		return FALSE;
	}
	probed->probes = probed->probes
				 ?: capture_probe_process(capture, process->pid, process->thread,
							  probed->found.sites);
	if (!probed->probes) {
		tell(probes, process,
		     "has to wait, as there are too many probes in other processes");
		return TRUE;
	}
	if (capture_probes_state(probed->probes) != PROBES_FAILED) {
		if (probed->found.sites->len)
			capture_note_heap_source(capture, probed->found.kind);
		return TRUE;
	}
	unprobe(probes, probed, gauges);
	tell(probes, process,
	     "could not be probed, as it is a JVM without symbols, its probes are of an unknown form, or the kernel refused them, so its heap is not seen");
	return FALSE;
}

static gboolean drop_if_ended(void *process, void *probed, void *probes)
{
	if (!((Process *)process)->ended)
		return FALSE;
	probed_free(probes, probed);
	return TRUE;
}

void heap_probes_review(HeapProbes *probes, Gauges *gauges)
{
	guint64 now = g_hash_table_size(probes->each) ? clocks_now(probes->services->clocks) : 0;
	GHashTableIter iterator;
	Probed *probed;

	/* These go first: after an exec, the next program can have the same pid and addresses. */
	g_hash_table_foreach_remove(probes->each, drop_if_ended, probes);
	g_hash_table_iter_init(&iterator, probes->each);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&probed)) {
		if (now < probed->due)
			continue;
		if (review(probes, probed, gauges)) {
			probed->due = now + (probed->probes ? REVIEW_PAUSE : IDLE_PAUSE);
			continue;
		}
		g_hash_table_iter_remove(&iterator);
		probed_free(probes, probed);
	}
}
