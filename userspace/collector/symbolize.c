#include "collector/symbolize.h"
#include "base/heap_library.h"

#include "base/interner.h"
#include "base/prefixes.h"
#include "collector/jit_frames.h"
#include "collector/sequel.h"
#include "collector/tracker.h"

#define CACHED_MODULES 64

/* The frames at one address, as this profile knows them. */
typedef struct {
	guint64 address;
	guint32 object;
	union {
		guint32 kernel_epoch;
		guint32 runtime; /* whose own file it is in */
	};
	guint32 first;	/* in Symbolizer.site_frames */
	guint16 length; /* 0 while it has no final name */
	guint8 is_plumbing, is_unnamed;
} Site;

/* The strings that all the frames of one file share. */
typedef struct {
	guint32 object;
	StringId path, build_id;
} Module;

struct Symbolizer {
	const Services *services;
	Profile *profile;
	guint64 serial;
	Interner sites;
	Module modules[CACHED_MODULES];
	GArray *site_frames;
	/* Of the sample in hand. */
	GArray *frames; /* leaf first */
	guint late_names, unnamed;
};

Symbolizer *symbolizer_new(const Services *services, Profile *profile, guint64 serial)
{
	Symbolizer *symbolizer = g_new0(Symbolizer, 1);

	symbolizer->services = services;
	symbolizer->profile = profile;
	symbolizer->serial = serial;
	symbolizer->site_frames = g_array_new(FALSE, FALSE, sizeof(FrameId));
	symbolizer->frames = g_array_new(FALSE, FALSE, sizeof(FrameId));
	interner_init(&symbolizer->sites, sizeof(Site), G_STRUCT_OFFSET(Site, first));
	return symbolizer;
}

void symbolizer_free(Symbolizer *symbolizer)
{
	interner_clear(&symbolizer->sites);
	g_array_unref(symbolizer->site_frames);
	g_array_unref(symbolizer->frames);
	g_free(symbolizer);
}

gboolean symbolize_generated(const Services *services, const SampleHead *head, ResolvedStack *stack,
			     Urgency urgency)
{
	gboolean is_named = TRUE;

	for (StackItem *item = stack->items; item < stack->items + stack->length; item++) {
		if (item->kind != ITEM_GENERATED)
			continue;

		gboolean needs_name = item->plumbing != PLUMBING_IF_UNNAMED;

		item->place =
			jit_frames_place(services->jit, head, item->address, needs_name, urgency);
		item->kind = item->place ? ITEM_PLACE : ITEM_GENERATED;
		is_named &= item->place != NULL;
		if (!needs_name && jit_frames_is_unnamed(services->jit, item->place))
			item->plumbing = PLUMBING_YES;
	}
	return is_named;
}

static Site *site_of(Symbolizer *symbolizer, const StackItem *item)
{
	Site key = {.address = item->address, .runtime = item->runtime};

	if (item->kind == ITEM_FILE)
		key.object = object_id(item->object);
	else
		key.kernel_epoch = tracker_kernel_epoch(symbolizer->services->tracker);
	return interner_at(&symbolizer->sites, interner_add(&symbolizer->sites, &key));
}

static void add_site_frame(Symbolizer *symbolizer, Site *site, const Frame *frame)
{
	if (!site->length++)
		site->first = symbolizer->site_frames->len;
	g_array_append_vals(symbolizer->site_frames,
			    &(FrameId){profile_add_frame(symbolizer->profile, frame)}, 1);
}

static void name_kernel_site(Symbolizer *symbolizer, Site *site, guint64 time)
{
	KernelName name =
		kernel_names_find(symbolizer->services->kernel_names, site->address, time);

	add_site_frame(symbolizer, site,
		       &(Frame){.name = profile_add_string(symbolizer->profile, name.name),
				.module = profile_add_string(symbolizer->profile, name.module),
				.kind = FRAME_KERNEL});
}

static const Module *module_of(Symbolizer *symbolizer, const Object *object)
{
	Module *module = &symbolizer->modules[object_id(object) % CACHED_MODULES];

	if (module->object != object_id(object))
		*module = (Module){object_id(object),
				   profile_add_string(symbolizer->profile, object_path(object)), 0};
	/* It is not known before the first answer. */
	if (!module->build_id)
		module->build_id = profile_add_string(symbolizer->profile, object_build_id(object));
	return module;
}

static void name_file_site(Symbolizer *symbolizer, Site *site, Object *object,
			   const SourceFrames *source)
{
	Profile *profile = symbolizer->profile;
	const Module *module = module_of(symbolizer, object);
	Frame frame = {
		.address = symbolizer->services->config->keeps_addresses ? site->address : 0,
		.module = module->path,
		.build_id = module->build_id,
		.kind = FRAME_NATIVE,
	};

	for (guint i = 0; i < source->length; i++) {
		frame.name = profile_add_string(profile, source->frames[i].name);
		frame.file = profile_add_string(profile, source->frames[i].file);
		frame.line = source->frames[i].line;
		frame.start_line = source->frames[i].start_line;
		frame.flags = (site->runtime ? FRAME_RUNTIME : 0) |
			      (i + 1 < source->length ? FRAME_INLINED : 0);
		add_site_frame(symbolizer, site, &frame);
	}
	if (site->runtime) {
		const char *name = source->frames[source->length - 1].name;

		site->is_plumbing = runtime_of(site->runtime)->is_plumbing(name);
		site->is_unnamed = strstr(name, "+0x") != NULL;
	}
}

static gboolean add_site(Symbolizer *symbolizer, const SampleHead *head, const StackItem *item,
			 Plumbing plumbing, Urgency urgency)
{
	Site *site = site_of(symbolizer, item), passing = *site;
	SourceFrames source;

	if (!site->length && item->kind == ITEM_KERNEL) {
		name_kernel_site(symbolizer, site, head->time);
	} else if (!site->length) {
		if (object_frames(item->object, item->address, urgency, &source) != ANSWER_READY)
			return FALSE;
		if (!source.final) {
			site = &passing;
			symbolizer->late_names += !source.failed;
		}
		name_file_site(symbolizer, site, item->object, &source);
	}
	if (!plumbing ||
	    !(site->is_plumbing || (site->is_unnamed && plumbing == PLUMBING_IF_UNNAMED)))
		g_array_append_vals(symbolizer->frames,
				    &g_array_index(symbolizer->site_frames, FrameId, site->first),
				    site->length);
	if (site == &passing)
		g_array_set_size(symbolizer->site_frames, passing.first);
	return TRUE;
}

/* Appends an item's frames to the sample in hand. FALSE if they are not known yet. */
static gboolean add_item(Symbolizer *symbolizer, const SampleHead *head, const ResolvedStack *stack,
			 guint index, Urgency urgency)
{
	const StackItem *item = &stack->items[index];
	gboolean is_shown = !index || item[-1].kind == ITEM_KERNEL ||
			    symbolizer->services->config->sampling.show_plumbing;
	Plumbing plumbing = is_shown ? PLUMBING_NO : item->plumbing;
	guint length;

	if (plumbing == PLUMBING_YES)
		return TRUE;
	if (item->kind == ITEM_KERNEL || item->kind == ITEM_FILE) {
		guint before = symbolizer->frames->len;
		gboolean is_named = add_site(symbolizer, head, item, plumbing, urgency);

		if (stack->has_inlined_items && symbolizer->frames->len > before)
			g_array_set_size(symbolizer->frames, before + 1);
		return is_named;
	}
	if (item->kind == ITEM_GENERATED ||
	    (urgency != URGENCY_NOW && place_is_awaited(item->place)))
		return FALSE;

	const FrameId *ids =
		place_ids(item->place, symbolizer->profile, symbolizer->serial, &length);

	symbolizer->unnamed += place_lacks_name(item->place);
	g_array_append_vals(symbolizer->frames, ids, length);
	return TRUE;
}

static gboolean add_items(Symbolizer *symbolizer, const SampleHead *head, ResolvedStack *stack,
			  Urgency urgency)
{
	/* A retry is cheap while the same name is awaited. */
	if (stack->awaited && !add_item(symbolizer, head, stack, stack->awaited - 1, urgency))
		return FALSE;
	g_array_set_size(symbolizer->frames, 0);
	symbolizer->late_names = symbolizer->unnamed = stack->awaited = 0;
	/* Go on past a missing name, so that all the questions go out together. */
	for (guint i = 0; i < stack->length; i++)
		if (!add_item(symbolizer, head, stack, i, urgency))
			stack->awaited = i + 1;
	return !stack->awaited;
}

static gboolean is_hook(const Symbolizer *symbolizer, guint index)
{
	static const char *const prefixes[] = {"bpf_prog_",
					       "bpf_trace_run",
					       "__bpf_trace_",
					       "__traceiter_",
					       "bpf_get_stack",
					       "__perf_event_task_sched_out",
					       "perf_event_task_sched_out",
					       NULL};
	const Frame *frame = profile_frame(symbolizer->profile,
					   g_array_index(symbolizer->frames, FrameId, index));

	if (frame->kind == FRAME_NATIVE)
		return g_str_has_suffix(profile_string(symbolizer->profile, frame->module),
					"/" HEAP_LIBRARY);
	return frame->kind == FRAME_KERNEL &&
	       has_any_prefix(profile_string(symbolizer->profile, frame->name), prefixes);
}

/* How many frames at the leaf are ours or lead to our program. The first may have no name. */
static guint count_hooks(const Symbolizer *symbolizer)
{
	guint count = symbolizer->frames->len > 1 && is_hook(symbolizer, 1);

	while (count < symbolizer->frames->len && is_hook(symbolizer, count))
		count++;
	return count;
}

static StackId add_marker(Profile *profile, StackId caller, const char *name)
{
	Frame frame = {.name = profile_add_string(profile, name), .kind = FRAME_MARKER};

	return profile_add_call(profile, caller, profile_add_frame(profile, &frame));
}

/* Puts the frames in hand below `id`, from the one before `outermost` to the leaf. */
static StackId add_frames(Symbolizer *symbolizer, const SampleHead *head, StackId id,
			  guint outermost)
{
	for (guint i = outermost, hooks = head->has_hooks ? count_hooks(symbolizer) : 0;
	     i-- > hooks;)
		id = profile_add_call(symbolizer->profile, id,
				      g_array_index(symbolizer->frames, FrameId, i));
	return id;
}

/* Puts the stack in hand below `id`. */
static StackId add_stack(Symbolizer *symbolizer, const SampleHead *head, const ResolvedStack *stack,
			 StackId id)
{
	if (stack->cut != CUT_NONE) {
		id = add_marker(symbolizer->profile, id, PROFILE_TRUNCATED);
		if (!stack->length || stack->items[stack->length - 1].kind == ITEM_KERNEL)
			id = add_marker(symbolizer->profile, id, UNKNOWN_NAME);
	}
	return add_frames(symbolizer, head, id, symbolizer->frames->len);
}

/* Puts the waker's stack, which is in hand, below `id`. What an interrupt broke into is left out.
 */
static StackId add_waker(Symbolizer *symbolizer, const SampleHead *head, StackId id)
{
	const Sequel *sequel = &head->sequel;
	guint handler = sequel_handler_frames(symbolizer->profile, symbolizer->frames);
	g_autofree char *marker = sequel_marker(sequel, handler != 0);

	id = add_marker(symbolizer->profile, id, marker);
	return handler ? add_frames(symbolizer, head, id, handler)
		       : add_stack(symbolizer, head, sequel->stack, id);
}

gboolean symbolize(Symbolizer *symbolizer, const SampleHead *head, ResolvedStack *stack,
		   Urgency urgency, NamedStack *named)
{
	ResolvedStack *waker = head->sequel.kind == SEQUEL_WAKER ? head->sequel.stack : NULL;

	symbolize_generated(symbolizer->services, head, stack, urgency);
	if (!add_items(symbolizer, head, stack, urgency))
		return FALSE;
	*named = (NamedStack){add_stack(symbolizer, head, stack, 0), stack->cut,
			      symbolizer->late_names, stack->unnamed + symbolizer->unnamed, stack};
	if (waker) {
		if (!add_items(symbolizer, head, waker, urgency))
			return FALSE;
		named->id = add_waker(symbolizer, head, named->id);
		named->cut = named->cut == CUT_NONE ? waker->cut : named->cut;
		named->late_names += symbolizer->late_names;
		named->unnamed += waker->unnamed + symbolizer->unnamed;
	} else if (head->sequel.kind) {
		g_autofree char *marker = sequel_marker(&head->sequel, FALSE);

		named->id = add_marker(symbolizer->profile, named->id, marker);
	}
	return TRUE;
}
