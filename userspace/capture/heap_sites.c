/* Where a running process can be probed cheaply for `alloc` and `heap`, going by its files. */
#include "base/heap_library.h"
#include "capture/allocator_points.h"
#include "capture/capture.h"

/* Of one probe. */
#define MAX_PLACES 256

typedef struct {
	gboolean wants_alloc, wants_heap;
	GArray *sites;
	guint64 flag_at;
	gboolean is_pending, has_failed, is_jvm;
	gboolean is_unusable; /* it has a source, but not one that can be probed whole */
} SiteSearch;

/* Whether it is ready. All the questions go out together. */
static gboolean note_answer(SiteSearch *search, Answer answer)
{
	search->is_pending |= answer == ANSWER_PENDING;
	search->has_failed |= answer == ANSWER_FAILED;
	return answer == ANSWER_READY;
}

static void add_site(SiteSearch *search, const Mapping *code, const ProbePoint *point,
		     const UsdtSite *place, gboolean is_for_heap)
{
	gboolean is_end = probe_point_is_end(point);
	HeapSite site = {code->start + place->offset - code->offset, place->offset,
			 place->semaphore, .is_for_alloc = search->wants_alloc && !is_end,
			 .is_for_heap = search->wants_heap && is_for_heap};

	search->is_unusable |= !probe_point_describe(point, place->arguments, &site.meaning);
	/* Ends come first, or a block that is freed in between would look like a leak. */
	if (mapping_holds(code, site.address) && (site.is_for_alloc || site.is_for_heap))
		g_array_insert_val(search->sites, is_end ? 0 : search->sites->len, site);
}

static guint find_probe(SiteSearch *search, const Mapping *code, const ProbeFamily *family,
			const char *name, const UsdtSite **places)
{
	guint count;

	if (!note_answer(search, object_usdt(code->object, family->scope, name, places, &count)))
		return 0;
	search->is_unusable |= count > MAX_PLACES;
	return MIN(count, MAX_PLACES);
}

static void add_sampler(SiteSearch *search, const Mapping *code, const ProbeFamily *family)
{
	const UsdtSite *places;

	if (!find_probe(search, code, family, family->marker, &places))
		return;

	/* A sampler can be built to report no frees, and all would then look leaked. */
	gboolean has_free = find_probe(search, code, family, "free", &places) > 0;

	for (const ProbePoint *point = family->points; point->name; point++)
		for (guint i = find_probe(search, code, family, point->name, &places); i--;)
			add_site(search, code, point, &places[i], has_free);
}

static void add_tlab_hooks(SiteSearch *search, const Mapping *code, const ProbeFamily *family)
{
	Symbol marker, flag, hook;

	if (!note_answer(search, object_export(code->object, family->marker, &marker)))
		return;

	gboolean has_flag = note_answer(search, object_symbol(code->object, "UseTLAB", &flag));

	for (const ProbePoint *point = family->points; point->name; point++)
		if (note_answer(search, object_symbol(code->object, point->name, &hook)) &&
		    has_flag && hook.offset && hook.kind == SYMBOL_OTHER)
			add_site(search, code, point,
				 &(UsdtSite){.offset = hook.offset + hook.entry}, FALSE);
	search->is_jvm = TRUE;
	if (has_flag)
		search->flag_at =
			code->start + marker.offset - code->offset - marker.address + flag.address;
}

static void search_files(SiteSearch *search, const Process *process, const ProbeMethod *method)
{
	for (const Mapping *at = space_after(process->space, 0); at;
	     at = space_after(process->space, at->end))
		for (const ProbeFamily *family = method->families;
		     at->object && !at->in_memory && family->marker; family++)
			(method == &by_probes ? add_sampler : add_tlab_hooks)(search, at, family);
}

/* Its path gets an ending when the file is replaced. */
static gboolean has_preload(const Process *process)
{
	for (const Mapping *at = space_after(process->space, 0); at;
	     at = space_after(process->space, at->end))
		if (at->object && strstr(object_path(at->object), "/" HEAP_LIBRARY))
			return TRUE;
	return FALSE;
}

Answer capture_find_heap_sites(const Capture *capture, const Process *process, HeapSites *found)
{
	/* Its probes are set already, in every process. */
	if (has_preload(process)) {
		*found = (HeapSites){.kind = HEAP_SOURCE_PRELOAD};
		return ANSWER_READY;
	}

	SiteSearch search = {.sites = g_array_new(FALSE, FALSE, sizeof(HeapSite))};

	for (guint id = 0; id < capture_source_count(capture); id++) {
		SourceTraits traits = capture_traits(capture, id);

		search.wants_alloc |= traits.is_of_allocators && !traits.is_gauge;
		search.wants_heap |= traits.is_of_allocators && traits.is_gauge;
	}
	search_files(&search, process, &by_probes);

	HeapSource kind =
		search.sites->len || search.is_unusable ? HEAP_SOURCE_PROBES : HEAP_SOURCE_JAVA;

	if (kind == HEAP_SOURCE_JAVA && search.wants_alloc)
		search_files(&search, process, &by_tlabs);
	search.is_unusable |= search.is_jvm && !search.sites->len;
	if (search.is_unusable)
		g_array_set_size(search.sites, 0);
	if (!search.is_pending &&
	    (search.sites->len || (search.is_unusable && !search.has_failed))) {
		*found = (HeapSites){kind, search.sites, search.flag_at};
		return ANSWER_READY;
	}
	g_array_unref(search.sites);
	return search.is_pending ? ANSWER_PENDING : search.has_failed ? ANSWER_FAILED : ANSWER_NONE;
}
