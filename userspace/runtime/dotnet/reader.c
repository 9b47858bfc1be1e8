#include "runtime/dotnet/reader.h"

#include "base/clock.h"
#include "bpf/runtime/dotnet.h"
#include "runtime/dotnet/code.h"
#include "runtime/dotnet/x86_64_frame.h"
#include "runtime/snapshot.h"

#define HAS_FRAMELESS_METHODS (REGISTER_LR < 0)
/* Code that can be freed is looked up again this often, as is an address that gave nothing. */
#define BRIEF_LIFE (20 * MILLISECOND)
/* A place with its question and its share of a name. */
#define PLACE_BYTES 224

/* What is at one address. */
typedef struct {
	Place *place; /* NULL if it is left to the process's perf map */
	Plumbing plumbing;
	guint32 frame_size; /* to the caller's stack pointer; 0 if the frame pointer gives that */
	gboolean is_unread; /* so its frame's size is not known */
	guint64 identity;   /* of a jitted method */
	guint64 expiry;	    /* or 0 */
} DotnetSite;

typedef struct {
	FilePlace file;
	guint64 expiry;
} DotnetModule;

struct DotnetReader {
	const DotnetLayout *layout;
	Memory memory;
	Snapshot snapshot; /* of the sample in hand */
	DotnetFiles files;
	NameCache sites, modules;
	Place *stub;
	struct dotnet_layout walker;
	guint callback_count, sized_count;
	guint64 time; /* of the sample in hand */
};

DotnetReader *dotnet_reader_new(const DotnetLayout *layout, const Memory *memory,
				const DotnetFiles *files, gsize budget)
{
	DotnetReader *reader = g_new(DotnetReader, 1);

	*reader = (DotnetReader){.layout = layout, .memory = *memory, .files = *files};
	snapshot_init(&reader->snapshot, &reader->memory);
	name_cache_init(&reader->sites, budget);
	name_cache_init(&reader->modules, budget / 8);
	reader->stub = place_new(&(PlaceFrame){.name = DOTNET_STUB_NAME, .kind = FRAME_DOTNET}, 1);
	return reader;
}

void dotnet_reader_free(DotnetReader *reader)
{
	if (!reader)
		return;
	name_cache_clear(&reader->sites);
	name_cache_clear(&reader->modules);
	place_unref(reader->stub);
	g_free(reader);
}

gsize dotnet_reader_size(const DotnetReader *reader)
{
	return name_cache_size(&reader->sites) + name_cache_size(&reader->modules);
}

void dotnet_reader_shed(DotnetReader *reader)
{
	name_cache_shed(&reader->sites);
	name_cache_shed(&reader->modules);
}

static gboolean has_expired(const DotnetReader *reader, guint64 expiry)
{
	return expiry && reader->time > expiry;
}

static void module_clear(DotnetModule *module)
{
	g_clear_pointer(&module->file.object, object_unref);
}

static void module_free(void *module)
{
	module_clear(module);
	g_free(module);
}

/* Finding one takes a pass over the process's mappings, so even a failure lasts a second. */
static const FilePlace *find_module(DotnetReader *reader, const JittedCode *code)
{
	NameKey key = {code->anchor, code->may_be_freed};
	DotnetModule *module = name_cache_find(&reader->modules, key);

	if (module && !has_expired(reader, module->expiry))
		return &module->file;
	module = module
			 ?: name_cache_add(&reader->modules, key, g_new0(DotnetModule, 1),
					   sizeof(*module), module_free);
	module_clear(module);
	module->file = reader->files.open(reader->files.context, code->anchor);
	module->expiry = code->may_be_freed || !module->file.object ? reader->time + SECOND : 0;
	return &module->file;
}

static void name_jitted(DotnetReader *reader, const JittedCode *code, DotnetSite *site)
{
	if (code->kind == JITTED_STUB) {
		site->place = place_ref(reader->stub);
		site->plumbing = PLUMBING_YES;
	} else if (code->kind == JITTED_DYNAMIC) {
		g_autofree char *name = g_utf8_make_valid(code->name, -1);

		site->place = place_new(
			&(PlaceFrame){.name = name, .kind = FRAME_DOTNET, .flags = FRAME_COMPILED},
			1);
		site->plumbing = g_str_has_prefix(name, "IL_STUB_") ? PLUMBING_YES : PLUMBING_NO;
	} else if (code->kind == JITTED_METHOD) {
		const FilePlace *file = find_module(reader, code);

		if (file->object)
			site->place = dotnet_place_new(
				file->object, &(MethodQuestion){file->offset, code->method,
								code->type, code->il_offset});
	}
}

static DotnetSite read_site(DotnetReader *reader, guint64 address, gboolean is_exact)
{
	const Memory *memory = &reader->snapshot.memory;
	FilePlace file;
	DotnetRegion region =
		reader->files.region(reader->files.context, address, reader->time, &file);
	JittedCode code = region == REGION_GENERATED || region == REGION_ANONYMOUS
				  ? dotnet_code_find(reader->layout, memory, address)
				  : (JittedCode){0};

	/* Such as the copy of the write barrier. */
	if (region == REGION_GENERATED && code.is_outside)
		code.kind = JITTED_STUB;

	DotnetSite site = {.frame_size = code.kind == JITTED_STUB && is_exact ? 8 : code.frame_size,
			   .identity = code.identity};

	/* A handler counts as part of its method's frame, whose frame pointer it has. */
	if (HAS_FRAMELESS_METHODS && !code.is_handler && (is_exact || !code.identity))
		site.frame_size =
			dotnet_frame_size(memory, address + !is_exact, !is_exact, site.frame_size);
	/* If the process has ended or stalled meanwhile, some of those reads have failed. */
	if (!memory_read(&reader->memory, address, &(guint8){0}, 1))
		site = (DotnetSite){.is_unread = TRUE};
	if (region == REGION_PRECOMPILED)
		site.place =
			dotnet_place_new(file.object, &(MethodQuestion){.offset = file.offset});
	else if (!site.is_unread)
		name_jitted(reader, &code, &site);
	if (code.may_be_freed || !site.place || site.is_unread)
		site.expiry = reader->time + BRIEF_LIFE;
	return site;
}

static void site_clear(DotnetSite *site)
{
	g_clear_pointer(&site->place, place_unref);
}

static void site_free(void *site)
{
	site_clear(site);
	g_free(site);
}

static const DotnetSite *find_site(DotnetReader *reader, guint64 address, gboolean is_exact)
{
	NameKey key = {address, is_exact};
	DotnetSite *site = name_cache_find(&reader->sites, key);

	if (site && !has_expired(reader, site->expiry))
		return site;

	DotnetSite fresh = read_site(reader, address, is_exact);

	if (!site)
		return name_cache_add(&reader->sites, key, g_memdup2(&fresh, sizeof(fresh)),
				      sizeof(fresh) + PLACE_BYTES, site_free);
	/* Once the process has gone, the last that was seen of it stands. */
	if (!fresh.is_unread) {
		site_clear(site);
		*site = fresh;
	} else {
		site_clear(&fresh);
	}
	return site;
}

static void add_site(const DotnetSite *site, guint64 address, RuntimeStack *stack)
{
	if (site->place && !place_has_no_name(site->place))
		runtime_stack_add_place(stack, site->place, site->plumbing);
	else
		runtime_stack_add_address(stack, address, PLUMBING_BY_NAME);
}

static DotnetRegion region_of(const DotnetReader *reader, guint64 address)
{
	return reader->files.region(reader->files.context, address, reader->time, &(FilePlace){0});
}

static gboolean is_managed(DotnetRegion region)
{
	return region >= REGION_PRECOMPILED && region <= REGION_ANONYMOUS;
}

/* One step of the walk: a frame, and the words in it that could be return addresses. */
typedef struct {
	guint64 address, span;
	gboolean is_exact;
	const StackFrame *words;
	guint word_count;
} DotnetStep;

static gboolean is_own(const StackFrame *frame, guint span)
{
	return frame->words && frame->owner == RUNTIME_DOTNET && word_span(*frame->words) == span;
}

static DotnetStep step_at(const StackFrame *frame, const StackFrame *end)
{
	DotnetStep step = {DOTNET_ADDRESS(frame->words[0]), frame->words[1],
			   (frame->words[0] & DOTNET_EXACT) != 0, frame + 1, 0};

	while (step.words + step.word_count < end && is_own(step.words + step.word_count, 1))
		step.word_count++;
	return step;
}

static guint64 word_at(const DotnetStep *step, guint64 distance)
{
	for (guint i = 0; i < step->word_count; i++)
		if (DOTNET_DISTANCE(*step->words[i].words) == distance)
			return DOTNET_ADDRESS(*step->words[i].words);
	return 0;
}

static gboolean may_hide_caller(const DotnetReader *reader, const DotnetStep *step, guint64 from)
{
	for (guint i = 0; i < step->word_count; i++)
		if (DOTNET_DISTANCE(*step->words[i].words) >= from &&
		    is_managed(region_of(reader, DOTNET_ADDRESS(*step->words[i].words))))
			return TRUE;
	return FALSE;
}

static void note_callback(DotnetReader *reader, guint64 address)
{
	for (guint i = 0; i < DOTNET_CALLBACKS; i++)
		if (dotnet_is_near(address, reader->walker.callbacks[i], DOTNET_CALLBACK_REACH))
			return;
	reader->walker.callbacks[reader->callback_count++ % DOTNET_CALLBACKS] = address;
}

/* From then on the kernel steps it, and a sample no longer needs the process to be alive. */
static void note_size(DotnetReader *reader, guint64 address)
{
	/* Were they to take turns, the kernel would be told at every sample. */
	if (reader->sized_count == DOTNET_CALLBACKS)
		return;
	for (guint i = 0; i < reader->sized_count; i++)
		if (DOTNET_ADDRESS(reader->walker.sized[i]) == address)
			return;

	guint64 size = dotnet_plain_frame_size(&reader->snapshot.memory, address + 1);

	if (size && size <= G_MAXUINT16)
		reader->walker.sized[reader->sized_count++] = size << DOTNET_ADDRESS_BITS | address;
}

struct dotnet_layout dotnet_reader_walker(const DotnetReader *reader)
{
	return reader->walker;
}

/*
 * Adds the callers up to the one whose frame pointer the step followed. FALSE if one of them is not
 * known. `replaced` gets a method whose next frame is only what a faster version has taken over.
 */
static gboolean add_hidden_callers(DotnetReader *reader, const DotnetStep *step,
				   const DotnetSite *site, guint64 *replaced, RuntimeStack *stack)
{
	guint64 end = step->span + 16, reached = 0, address = step->address;

	if (step->word_count &&
	    WORD_VALUE(*step->words[step->word_count - 1].words) == DOTNET_STEPPED) {
		if (!step->is_exact && !site->expiry)
			note_size(reader, address);
		return TRUE;
	}
	while (site->frame_size && (reached += site->frame_size) < end) {
		guint64 caller = word_at(step, reached - 8);
		DotnetRegion region = caller ? region_of(reader, caller - 1) : REGION_UNMAPPED;

		if (region == REGION_NATIVE)
			note_callback(reader, address);
		/* The runtime's own way into a method, or into a handler, keeps the frame pointer.
		 */
		if (!is_managed(region))
			return region == REGION_RUNTIME;
		address = caller - 1;
		site = find_site(reader, address, FALSE);
		add_site(site, address, stack);
	}
	*replaced = reached > end ? site->identity : 0;
	return !site->is_unread || !may_hide_caller(reader, step, reached);
}

static void add_linked_caller(DotnetReader *reader, const DotnetStep *step, RuntimeStack *stack)
{
	guint64 caller = word_at(step, 0);

	if (caller && is_managed(region_of(reader, caller - 1)))
		add_site(find_site(reader, caller - 1, FALSE), caller - 1, stack);
}

/* One that the kernel stepped before it knew of the runtime. */
static void add_other(DotnetReader *reader, const StackFrame *frame, gboolean is_leaf,
		      RuntimeStack *stack)
{
	if (frame->address && is_managed(region_of(reader, frame->address)))
		add_site(find_site(reader, frame->address, is_leaf), frame->address, stack);
	else
		runtime_stack_keep(stack, frame);
}

void dotnet_reader_read(DotnetReader *reader, const RuntimeSample *sample, RuntimeStack *stack)
{
	guint64 replaced = 0;

	reader->time = sample->time;
	for (guint i = 0; i < sample->frame_count; i++) {
		const StackFrame *frame = &sample->frames[i];

		if (!is_own(frame, 2)) {
			add_other(reader, frame, !i, stack);
			continue;
		}

		DotnetStep step = step_at(frame, sample->frames + sample->frame_count);
		const DotnetSite *site = find_site(reader, step.address, step.is_exact);

		if (!replaced || site->identity != replaced)
			add_site(site, step.address, stack);
		replaced = 0;
		if (!HAS_FRAMELESS_METHODS && site->place == reader->stub)
			add_linked_caller(reader, &step, stack);
		if (HAS_FRAMELESS_METHODS &&
		    !add_hidden_callers(reader, &step, site, &replaced, stack)) {
			stack->is_whole = FALSE;
			break;
		}
		i += step.word_count;
	}
	name_cache_trim(&reader->sites);
	name_cache_trim(&reader->modules);
	snapshot_clear(&reader->snapshot);
}
