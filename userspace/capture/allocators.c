#include "capture/allocators.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/error.h"
#include "base/file_identity.h"
#include "base/heap_library.h"
#include "capture/allocator_points.h"
#include "capture/probe_sites.h"
#include "process/procfs.h"

static const AllocatorMethod preloaded = {.description = "the preloaded sampler"};

/* A file's code in one process, or with a `pid` of 0 in all. */
typedef struct {
	char *path;
	pid_t pid, thread;
	guint64 start, end, offset;
} ProbedCode;

typedef struct {
	const AllocatorRequest *request;
	Objects *objects;
	Hooks *hooks;
	guint count; /* of the sites so far */
	gboolean misses_new;
} Attacher;

static gboolean set_probe(const Attacher *attacher, const ProbedCode *code, int file,
			  const ProbeSite *site, gboolean is_return)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
	LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = site->semaphore,
		    .retprobe = is_return);

	return hooks_keep(
		attacher->hooks,
		bpf_program__attach_uprobe_opts(
			hooks_program(attacher->hooks, is_return ? "on_allocated" : "on_allocator"),
			code->thread ?: -1, path, site->offset, &options));
}

static gboolean attach_site(Attacher *attacher, const ProbedCode *code, int file,
			    const ProbePoint *point, const ProbeSite *found, GError **error)
{
	int sites = hooks_map(attacher->hooks, "own_sites");
	struct process_address key = {code->pid,
				      code->pid ? code->start + found->offset - code->offset
						: found->offset & SITE_PAGE_MASK};
	struct memory_site site, other;

	if (code->pid && (key.address < code->start || key.address >= code->end))
		return TRUE;
	if (!probe_point_describe(point, found->arguments, &site))
		return error_failed(error,
				    "cannot read \"%s\", the arguments of the probe %s: use -e rss",
				    found->arguments, point->name);
	if (!bpf_map_lookup_elem(sites, &key, &other)) {
		if (code->pid) /* one function has two names */
			return TRUE;
		if (memcmp(&site, &other, sizeof(site)) != 0)
			return error_failed(
				error,
				"two probes of %s cannot be told apart: start it first, and use -p",
				code->path);
	}
	attacher->count++;
	/* The return comes first, so that no call is seen to begin and never to end. */
	return (!bpf_map_update_elem(sites, &key, &site, BPF_ANY) &&
		(point->role < SITE_MALLOC || set_probe(attacher, code, file, found, TRUE)) &&
		set_probe(attacher, code, file, found, FALSE)) ||
	       error_failed(
		       error,
		       "%s cannot probe %s in %s: %s: it takes root and CONFIG_UPROBE_EVENTS=y",
		       attacher->request->event, point->name, code->path, g_strerror(errno));
}

static ProbeSites *find_point(const Attacher *attacher, const ProbedCode *code, EventKind kind,
			      const ProbeFamily *family, const char *name)
{
	g_autofree char *function = g_strconcat(family->scope, name, NULL);
	EventSpec spec = {.kind = kind,
			  .name = (char *)name,
			  .file = code->path,
			  .group = (char *)family->scope,
			  .point = kind == EVENT_KIND_USDT ? (char *)name : function};

	return probe_sites_search(attacher->objects, &spec, NULL);
}

static gboolean has_point(const Attacher *attacher, const ProbedCode *code, EventKind kind,
			  const ProbeFamily *family, const char *name)
{
	g_autoptr(ProbeSites) found = find_point(attacher, code, kind, family, name);

	return found != NULL;
}

static gboolean attach_sites(Attacher *attacher, const ProbedCode *code, int file,
			     const ProbePoint *point, const GArray *sites, GError **error)
{
	for (guint i = 0; i < sites->len; i++)
		if (!attach_site(attacher, code, file, point, &g_array_index(sites, ProbeSite, i),
				 error))
			return FALSE;
	return TRUE;
}

/* An exception cannot pass a function whose return is probed, so new's own `ret`s are. */
static gboolean attach_point(Attacher *attacher, const ProbedCode *code, const ProbePoint *point,
			     const ProbeSites *found, GError **error)
{
	if (point->role == SITE_NEW) {
		g_autoptr(GArray) returns = probe_sites_returns(attacher->objects, found);

		attacher->misses_new |= !returns;
		if (!returns)
			return TRUE;
		if (!attach_sites(attacher, code, found->file,
				  &(ProbePoint){point->name, SITE_NEW_RETURN, ""}, returns, error))
			return FALSE;
	}
	return attach_sites(attacher, code, found->file, point, found->sites, error);
}

/* Ends are probed before beginnings, or a block that is freed in between would look like a leak. */
static gboolean attach_family(Attacher *attacher, const ProbedCode *code, EventKind kind,
			      const ProbeFamily *family, GError **error)
{
	for (guint pass = !attacher->request->wants_frees; pass < 2; pass++) {
		for (const ProbePoint *point = family->points; point->name; point++) {
			g_autoptr(ProbeSites) found =
				probe_point_is_end(point) == !pass
					? find_point(attacher, code, kind, family, point->name)
					: NULL;

			if (found && !attach_point(attacher, code, point, found, error))
				return FALSE;
		}
	}
	return TRUE;
}

static gboolean attach_file(Attacher *attacher, const ProbedCode *code, const ProbeMethod *method,
			    GError **error)
{
	/* A sampler can be built to report no frees, and all would then look leaked. */
	gboolean needs_free = method == &by_probes && attacher->request->wants_frees;

	for (const ProbeFamily *family = method->families; family->marker; family++) {
		if (!has_point(attacher, code, method->kind, family,
			       needs_free ? "free" : family->marker))
			continue;
		attacher->count += method->shown.has_no_probes;
		if (!attach_family(attacher, code, method->kind, family, error))
			return FALSE;
	}
	return TRUE;
}

static void add_code(void *codes, const ProcessEvent *event)
{
	ProbedCode code = {link_to_mapping(event->pid, event->start, event->end), .pid = event->pid,
			   .start = event->start, .end = event->end, .offset = event->offset};

	if (event->inode)
		g_array_append_val(codes, code);
	else
		g_free(code.path);
}

static void code_clear(void *code)
{
	g_free(((ProbedCode *)code)->path);
}

/* Sets `used` to the first method that finds something in the process. */
static gboolean attach_process(Attacher *attacher, pid_t pid, const ProbeMethod **used,
			       GError **error)
{
	const ProbeMethod *methods[] = {&by_probes, &by_buckets,
					attacher->request->wants_frees ? NULL : &by_tlabs,
					attacher->request->may_probe_calls ? &by_calls : NULL};
	g_autoptr(GArray) codes = g_array_new(FALSE, FALSE, sizeof(ProbedCode));
	pid_t thread = procfs_live_thread(pid);
	guint before = attacher->count;

	g_array_set_clear_func(codes, code_clear);
	if (thread)
		procfs_scan(NULL, pid, thread, add_code, codes);
	for (gsize i = 0; i < G_N_ELEMENTS(methods) && attacher->count == before; i++) {
		for (guint j = 0; methods[i] && j < codes->len; j++) {
			ProbedCode *code = &g_array_index(codes, ProbedCode, j);

			code->thread = thread;
			if (!attach_file(attacher, code, methods[i], error))
				return FALSE;
		}
		if (attacher->count != before && *used != &by_calls)
			*used = methods[i];
	}
	return TRUE;
}

static const AllocatorMethod *attach_processes(Attacher *attacher, const GArray *pids,
					       GError **error)
{
	const ProbeMethod *used = NULL;

	for (guint i = 0; i < pids->len; i++)
		if (!attach_process(attacher, g_array_index(pids, pid_t, i), &used, error))
			return NULL;
	if (!used)
		(void)error_failed(
			error,
			"%s sees no allocator in process %d, which has no symbol for malloc or for Go's heap, and no otel_memory probes: use -e rss",
			attacher->request->event, g_array_index(pids, pid_t, 0));
	return used ? &used->shown : NULL;
}

/* A JVM gets its breakpoints alone, which spares the others that run the same file. */
static gboolean attach_program(Attacher *attacher, pid_t pid, const ProbeMethod **used,
			       GError **error)
{
	g_autofree char *program = realpath(attacher->request->program, NULL);
	g_autofree char *jvm =
		program ? g_canonicalize_filename("../../lib/server/libjvm.so", program) : NULL;
	const struct {
		const ProbeMethod *method;
		ProbedCode code;
	} tries[] = {{&by_probes, {.path = program}},
		     {&by_buckets, {.path = program}},
		     {&by_tlabs, {.path = jvm, .thread = pid}}};

	for (gsize i = 0; program && i < G_N_ELEMENTS(tries) && !attacher->count; i++) {
		*used = tries[i].method;
		if ((*used != &by_tlabs || !attacher->request->wants_frees) &&
		    !attach_file(attacher, &tries[i].code, *used, error))
			return FALSE;
	}
	return TRUE;
}

static const AllocatorMethod *attach_target(Attacher *attacher, const Scope *scope, GError **error)
{
	const ProbeMethod *used = NULL;

	if (scope_kind(scope) == TARGET_PIDS)
		return attach_processes(attacher, scope_pids(scope), error);
	if (attacher->request->program &&
	    !attach_program(attacher, g_array_index(scope_pids(scope), pid_t, 0), &used, error))
		return NULL;
	if (attacher->count)
		return &used->shown;

	g_autofree char *library = heap_library_find(error);

	if (!library || !attach_file(attacher, &(ProbedCode){.path = library}, &by_probes, error))
		return NULL;
	if (!attacher->count)
		(void)error_failed(error, "cannot read the probes of %s: %s", library,
				   objects_problem(attacher->objects) ?: "install smolder again");
	return attacher->count ? &preloaded : NULL;
}

gboolean allocators_attach(const AllocatorRequest *request, const Scope *scope, Hooks *hooks,
			   AllocatorMethod *method, GError **error)
{
	g_autoptr(Objects) objects = probe_sites_new_objects(error);
	Attacher attacher = {request, objects, .hooks = hooks};
	const AllocatorMethod *used = objects ? attach_target(&attacher, scope, error) : NULL;

	if (!used)
		return FALSE;
	*method = *used;
	method->misses_new = attacher.misses_new;
	return TRUE;
}
