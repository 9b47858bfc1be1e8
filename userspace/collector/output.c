#include "collector/output.h"

#include "base/interner.h"
#include "collector/attachments.h"
#include "collector/identity.h"

#define UNKNOWN_FRAME "[unknown]"
#define CACHED_MODULES 64

/* The frames at one address, as this profile knows them. */
typedef struct {
	guint64 address;
	guint32 object;
	union {
		guint32 kernel_epoch;
		guint32 flags; /* of a file's frames */
	};
	guint32 first;	  /* in Output.site_frames */
	guint16 length;	  /* 0 while it has no final name */
	guint8 judged_by; /* a runtime's kind */
	guint8 is_plumbing : 1, is_unnamed : 1;
} Site;

typedef struct {
	guint64 identity;
	char process[16], thread[16];
	guint64 labels; /* 1 + the LabelsId */
} Labelling;

/* The strings that all the frames of one file share. */
typedef struct {
	guint32 object;
	StringId path, build_id;
} Module;

struct Output {
	Naming *naming;
	Profile *profile;
	guint64 serial;
	Interner sites, labellings;
	Module modules[CACHED_MODULES];
	GArray *site_frames;
	GArray *frames; /* of the sample in hand, leaf first */
	const Event *event;
	guint32 event_index;
};

Output *output_new(Naming *naming, Profile *profile)
{
	Output *output = g_new0(Output, 1);

	output->naming = naming;
	output->profile = profile;
	output->serial = ++naming->serial;
	output->site_frames = g_array_new(FALSE, FALSE, sizeof(FrameId));
	output->frames = g_array_new(FALSE, FALSE, sizeof(FrameId));
	interner_init(&output->sites, sizeof(Site), G_STRUCT_OFFSET(Site, first));
	interner_init(&output->labellings, sizeof(Labelling), G_STRUCT_OFFSET(Labelling, labels));
	return output;
}

void output_free(Output *output)
{
	if (!output)
		return;
	interner_clear(&output->sites);
	interner_clear(&output->labellings);
	g_array_unref(output->site_frames);
	g_array_unref(output->frames);
	g_free(output);
}

static Site *site_of(Output *output, const Pending *pending, const Item *item)
{
	const Attachment *attachment = attachment_of(pending->process);
	Site key = {.address = item->address};

	if (item->kind == ITEM_FILE)
		key.object = object_id(item->object);
	else
		key.kernel_epoch = output->naming->kernel_epoch;
	if (key.object && attachment && attachment->entry.object == key.object)
		key.flags = FRAME_RUNTIME;
	return interner_at(&output->sites, interner_add(&output->sites, &key));
}

static void add_site_frame(Output *output, Site *site, const Frame *frame)
{
	if (!site->length++)
		site->first = output->site_frames->len;
	g_array_append_vals(output->site_frames,
			    &(FrameId){profile_add_frame(output->profile, frame)}, 1);
}

static void name_kernel_site(Output *output, Site *site, guint64 time)
{
	KernelName name = kernel_names_find(output->naming->kernel, site->address, time);

	add_site_frame(output, site,
		       &(Frame){.name = profile_add_string(output->profile, name.name),
				.module = profile_add_string(output->profile, name.module),
				.kind = FRAME_KERNEL});
}

static const Module *module_of(Output *output, const Object *object)
{
	Module *module = &output->modules[object_id(object) % CACHED_MODULES];

	if (module->object != object_id(object))
		*module = (Module){object_id(object),
				   profile_add_string(output->profile, object_path(object)), 0};
	/* It is not known before the first answer. */
	if (!module->build_id)
		module->build_id = profile_add_string(output->profile, object_build_id(object));
	return module;
}

static void name_file_site(Output *output, Site *site, Object *object, const SourceFrames *source)
{
	Profile *profile = output->profile;
	const Module *module = module_of(output, object);
	Frame frame = {
		.address = output->naming->keeps_addresses ? site->address : 0,
		.module = module->path,
		.build_id = module->build_id,
		.kind = FRAME_NATIVE,
	};

	for (guint i = 0; i < source->length; i++) {
		frame.name = profile_add_string(profile, source->frames[i].name);
		frame.file = profile_add_string(profile, source->frames[i].file);
		frame.line = source->frames[i].line;
		frame.start_line = source->frames[i].start_line;
		frame.flags = site->flags | (i + 1 < source->length ? FRAME_INLINED : 0);
		add_site_frame(output, site, &frame);
	}
}

static gboolean is_plumbing(Output *output, const Runtime *runtime, const Item *item, Site *site)
{
	if (item->plumbing < PLUMBING_BY_NAME)
		return item->plumbing == PLUMBING_YES;
	if (site->judged_by != runtime->kind) {
		FrameId id =
			g_array_index(output->site_frames, FrameId, site->first + site->length - 1);
		const char *name =
			profile_string(output->profile, profile_frame(output->profile, id)->name);

		site->judged_by = runtime->kind;
		site->is_plumbing = runtime->is_plumbing(name);
		site->is_unnamed = strstr(name, "+0x") != NULL;
	}
	return site->is_plumbing || (site->is_unnamed && item->plumbing == PLUMBING_IF_UNNAMED);
}

static gboolean add_site(Output *output, Pending *pending, const Item *item, gboolean may_hide,
			 Patience patience)
{
	Site *site = site_of(output, pending, item),
	     passing = {.address = item->address, .flags = site->flags};
	SourceFrames source;

	if (!site->length && item->kind == ITEM_KERNEL) {
		name_kernel_site(output, site, pending->record.time);
	} else if (!site->length) {
		if (object_frames(item->object, item->address, (Urgency)patience, &source) !=
		    ANSWER_READY)
			return FALSE;
		if (!source.final) {
			site = &passing;
			pending->late_names += !source.failed;
		}
		name_file_site(output, site, item->object, &source);
	}
	if (!may_hide || !is_plumbing(output, pending->runtime, item, site))
		g_array_append_vals(output->frames,
				    &g_array_index(output->site_frames, FrameId, site->first),
				    site->length);
	if (site == &passing)
		g_array_set_size(output->site_frames, passing.first);
	return TRUE;
}

/* Appends an item's frames to the sample in hand. FALSE if they are not known yet. */
static gboolean add_item(Output *output, Pending *pending, guint index, Patience patience)
{
	Item *item = &g_array_index(pending->items, Item, index);
	gboolean is_leaf = !index || item[-1].kind == ITEM_KERNEL;
	gboolean may_hide = item->plumbing && !is_leaf && !output->naming->shows_plumbing;
	guint length;

	if (may_hide && item->plumbing == PLUMBING_YES)
		return TRUE;
	if (item->kind == ITEM_KERNEL || item->kind == ITEM_FILE)
		return add_site(output, pending, item, may_hide, patience);
	if (item->kind == ITEM_GENERATED) {
		item->place =
			jit_frames_place(output->naming->jit, pending->process, &pending->record,
					 item->address, patience == PATIENCE_NONE);
		if (!item->place)
			return FALSE;
		item->kind = ITEM_PLACE;
	}

	const FrameId *ids = place_ids(item->place, output->profile, output->serial, &length);

	g_array_append_vals(output->frames, ids, length);
	return TRUE;
}

static gboolean add_items(Output *output, Pending *pending, Patience patience)
{
	gboolean is_named = TRUE;

	/* A retry is cheap while the same name is awaited. */
	if (pending->blocked && !add_item(output, pending, pending->blocked - 1, patience))
		return FALSE;
	g_array_set_size(output->frames, 0);
	pending->late_names = 0;
	/* Go on past a missing name, so that all the questions go out together. */
	for (guint i = 0; i < pending->items->len; i++) {
		if (add_item(output, pending, i, patience))
			continue;
		pending->blocked = i + 1;
		is_named = FALSE;
	}
	return is_named;
}

gboolean output_pin(Output *output, Pending *pending, Patience patience)
{
	gboolean is_pinned = TRUE;

	g_array_set_size(output->frames, 0);
	for (guint i = 0; i < pending->items->len; i++)
		if (g_array_index(pending->items, Item, i).kind == ITEM_GENERATED)
			is_pinned &= add_item(output, pending, i, patience);
	return is_pinned;
}

static gboolean is_hook(const Output *output, guint index)
{
	static const char *const prefixes[] = {"bpf_prog_",
					       "bpf_trace_run",
					       "__bpf_trace_",
					       "__traceiter_",
					       "bpf_get_stack",
					       "__perf_event_task_sched_out",
					       "perf_event_task_sched_out"};
	const Frame *frame =
		profile_frame(output->profile, g_array_index(output->frames, FrameId, index));

	for (gsize i = 0; frame->kind == FRAME_KERNEL && i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(profile_string(output->profile, frame->name), prefixes[i]))
			return TRUE;
	return FALSE;
}

/* How many frames at the leaf are ours or lead to our program. The first may have no name. */
static guint count_hooks(const Output *output)
{
	guint count = output->frames->len > 1 && is_hook(output, 1);

	while (count < output->frames->len && is_hook(output, count))
		count++;
	return count;
}

static StackId add_marker(Profile *profile, StackId caller, const char *name)
{
	Frame frame = {.name = profile_add_string(profile, name), .kind = FRAME_MARKER};

	return profile_add_call(profile, caller, profile_add_frame(profile, &frame));
}

static StackId add_stack(Output *output, const Pending *pending)
{
	const GArray *items = pending->items;
	guint hooks = pending->has_hooks ? count_hooks(output) : 0;
	StackId stack = 0;

	if (pending->cut != CUT_NONE) {
		stack = add_marker(output->profile, stack, PROFILE_TRUNCATED);
		if (!items->len || g_array_index(items, Item, items->len - 1).kind == ITEM_KERNEL)
			stack = add_marker(output->profile, stack, UNKNOWN_FRAME);
	}
	for (guint i = output->frames->len; i-- > hooks;)
		stack = profile_add_call(output->profile, stack,
					 g_array_index(output->frames, FrameId, i));
	return stack;
}

static void set_label(Profile *profile, GArray *labels, const char *key, const char *value)
{
	Label label = {profile_add_string(profile, key), profile_add_string(profile, value)};

	for (guint i = labels->len; i--;)
		if (g_array_index(labels, Label, i).key == label.key)
			g_array_remove_index_fast(labels, i);
	if (label.value)
		g_array_append_val(labels, label);
}

static LabelsId add_labels(Output *output, const Pending *pending)
{
	const Identity *identity = identity_of(pending->process);
	Labelling key = {.identity = identity->serial};

	/* These copies stop at the NUL, after which the kernel leaves stale bytes. */
	g_strlcpy(key.process, pending->record.process, sizeof(key.process));
	g_strlcpy(key.thread, pending->record.thread, sizeof(key.thread));

	Labelling *known =
		interner_at(&output->labellings, interner_add(&output->labellings, &key));

	if (!known->labels) {
		g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(Label));

		for (char **pair = identity->labels; *pair; pair += 2)
			set_label(output->profile, labels, pair[0], pair[1]);
		set_label(output->profile, labels, LABEL_PROCESS,
			  *key.process ? key.process : UNKNOWN_FRAME);
		set_label(output->profile, labels, LABEL_THREAD, key.thread);
		known->labels = 1ULL + profile_add_labels(output->profile,
							  (const Label *)labels->data, labels->len);
	}
	return known->labels - 1;
}

gboolean output_add(Output *output, Pending *pending, const Event *event, Patience patience)
{
	const struct sample_record *record = &pending->record;

	if (!add_items(output, pending, patience))
		return FALSE;
	if (output->event != event) {
		output->event = event;
		output->event_index = profile_add_event(output->profile, event);
	}

	Sample sample = {
		.stack = add_stack(output, pending),
		.labels = add_labels(output, pending),
		.pid = record->pid,
		.tid = record->tid,
		.event = output->event_index,
		.cpu = record->cpu,
		.time = record->time,
		.wall = pending->wall,
		.duration = pending->wait.is_wait ? pending->wait.length : 0,
		.weight = (gint64)record->weight,
		.count = 1U << record->thinning,
	};

	G_STATIC_ASSERT(MAX_COUNTERS == EVENT_MAX_COUNTERS);
	profile_add_sample(output->profile, &sample, (const guint64 *)record->counters);
	return TRUE;
}
