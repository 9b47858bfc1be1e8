#include "capture/process_probes.h"

#include <bpf/bpf.h>

#include "base/file_identity.h"
#include "process/procfs.h"

/* Each is two descriptors, and its removal takes the kernel up to a tenth of a second. */
#define MAX_SITES 1024

enum {
	FOR_ALLOC,
	FOR_HEAP,
	EVENT_COUNT
};

struct ProcessProbes {
	pid_t pid, thread;
	GArray *sites;
	gint state, is_removed; /* atomic */
	/* The thread's. It is given each twice: to be set, and to be removed. */
	gboolean was_tried;
	Hooks links;
};

struct Prober {
	struct bpf_program *programs[EVENT_COUNT]; /* NULL for an event that is not sampled */
	int maps[EVENT_COUNT];
	GAsyncQueue *jobs;
	GThread *thread;
	gint site_count, is_stopped; /* atomic */
};

Prober *prober_new(const Hooks *alloc, const Hooks *heap)
{
	const Hooks *hooks[EVENT_COUNT] = {[FOR_ALLOC] = alloc, [FOR_HEAP] = heap};
	Prober *prober = g_new0(Prober, 1);

	for (guint i = 0; i < EVENT_COUNT; i++) {
		prober->programs[i] = hooks[i] ? hooks_program(hooks[i], "on_allocator") : NULL;
		prober->maps[i] = hooks[i] ? hooks_map(hooks[i], "own_sites") : -1;
	}
	prober->jobs = g_async_queue_new();
	return prober;
}

void prober_stop(Prober *prober)
{
	if (prober)
		g_atomic_int_set(&prober->is_stopped, TRUE);
}

void prober_free(Prober *prober)
{
	if (!prober)
		return;
	if (prober->thread) {
		g_async_queue_push(prober->jobs, prober);
		g_thread_join(prober->thread);
	}
	g_async_queue_unref(prober->jobs);
	g_free(prober);
}

static gboolean serves(const Prober *prober, const HeapSite *site, guint event)
{
	return prober->programs[event] &&
	       (event == FOR_HEAP ? site->is_for_heap : site->is_for_alloc);
}

typedef struct {
	const HeapSite *site;
	char *path;
} SiteFile;

/* The mapped file, in whichever container, if the site is still where it was seen. */
static void take_mapping(void *context, const ProcessEvent *event)
{
	SiteFile *file = context;

	if (!file->path && event->inode &&
	    file->site->address - event->start + event->offset == file->site->offset)
		file->path = link_to_mapping(event->tid, event->start, event->end);
}

/*
 * The breakpoint is set in this process alone, and a child that inherits it loses it at its first
 * hit. The site of a library that has been unloaded is passed over.
 */
static gboolean set_site(const Prober *prober, ProcessProbes *probes, const HeapSite *site)
{
	SiteFile file = {.site = site};
	struct process_address key = {probes->pid, site->address};
	LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = site->semaphore);

	procfs_scan_at(NULL, probes->pid, probes->thread, site->address, take_mapping, &file);

	g_autofree char *path = file.path;

	for (guint event = 0; path && event < EVENT_COUNT; event++)
		if (serves(prober, site, event) &&
		    (g_atomic_int_get(&probes->is_removed) ||
		     g_atomic_int_get(&prober->is_stopped) ||
		     bpf_map_update_elem(prober->maps[event], &key, &site->meaning, BPF_ANY) ||
		     !hooks_keep(&probes->links, bpf_program__attach_uprobe_opts(
							 prober->programs[event], probes->thread,
							 path, site->offset, &options))))
			return FALSE;
	return TRUE;
}

static void set_probes(const Prober *prober, ProcessProbes *probes)
{
	gboolean is_set = TRUE;

	for (guint i = 0; is_set && i < probes->sites->len; i++)
		is_set = set_site(prober, probes, &g_array_index(probes->sites, HeapSite, i));
	probes->was_tried = TRUE;
	g_atomic_int_set(&probes->state,
			 is_set && probes->links.links ? PROBES_SET : PROBES_FAILED);
}

/* A probe that outlived its site would be taken for one of the preloaded sampler's. */
static void free_probes(Prober *prober, ProcessProbes *probes)
{
	for (guint i = 0; i < probes->sites->len; i++) {
		const HeapSite *site = &g_array_index(probes->sites, HeapSite, i);

		for (guint event = 0; event < EVENT_COUNT; event++)
			if (serves(prober, site, event))
				bpf_map_delete_elem(
					prober->maps[event],
					&(struct process_address){probes->pid, site->address});
	}
	g_atomic_int_add(&prober->site_count, -(gint)probes->sites->len);
	g_array_unref(probes->sites);
	g_free(probes);
}

/* Together, as the kernel's waits then overlap. */
static void remove_all(Prober *prober, GQueue *removed)
{
	Hooks all = {.links = g_ptr_array_new()};

	for (const GList *link = removed->head; link; link = link->next) {
		GPtrArray *links = ((ProcessProbes *)link->data)->links.links;

		if (links)
			g_ptr_array_extend_and_steal(all.links, links);
	}
	hooks_detach(&all);
	while (removed->length)
		free_probes(prober, g_queue_pop_head(removed));
}

/* The prober itself is the last job. */
static void *serve_jobs(void *context)
{
	Prober *prober = context;
	GQueue removed = G_QUEUE_INIT;

	for (void *job = NULL; job != prober;) {
		job = (removed.length ? g_async_queue_try_pop : g_async_queue_pop)(prober->jobs);

		ProcessProbes *probes = job == prober ? NULL : job;

		if (probes && probes->was_tried) {
			g_queue_push_tail(&removed, probes);
			continue;
		}
		remove_all(prober, &removed);
		if (probes)
			set_probes(prober, probes);
	}
	return NULL;
}

ProcessProbes *prober_add(Prober *prober, pid_t pid, pid_t thread, GArray *sites)
{
	/* It starts this late so that it has only the capabilities that the agent keeps. */
	prober->thread = prober->thread ?: g_thread_try_new("probes", serve_jobs, prober, NULL);
	if (!prober->thread || g_atomic_int_get(&prober->site_count) + sites->len > MAX_SITES)
		return NULL;

	ProcessProbes *probes = g_new(ProcessProbes, 1);

	*probes = (ProcessProbes){pid, thread, .sites = g_array_ref(sites)};
	g_atomic_int_add(&prober->site_count, (gint)sites->len);
	g_async_queue_push(prober->jobs, probes);
	return probes;
}

void prober_remove(Prober *prober, ProcessProbes *probes)
{
	g_atomic_int_set(&probes->is_removed, TRUE);
	g_async_queue_push(prober->jobs, probes);
}

ProbesState process_probes_state(const ProcessProbes *probes)
{
	return g_atomic_int_get(&probes->state);
}
