#include "runtime/dotnet/files.h"

#include "process/mappings.h"
#include "process/procfs.h"

static DotnetRegion find_region(void *context, guint64 address, guint64 time, FilePlace *place)
{
	const DotnetProcess *process = context;
	const RuntimeSubject *subject = process->subject;
	const Mapping *mapping = space_find(subject->process->space, address, time);

	if (!mapping)
		return REGION_UNMAPPED;
	if (!mapping->object)
		return mapping->in_memory ? REGION_GENERATED : REGION_ANONYMOUS;
	if (address >= subject->bias && address < process->runtime_end &&
	    mapping->object == subject->object)
		return REGION_RUNTIME;
	*place = (FilePlace){mapping->object, mapping_offset(mapping, address)};
	/* A single-file program maps its assemblies from the file that has the runtime. */
	return mapping->object == subject->object || mapping_is_generated(mapping) != ANSWER_NONE
		       ? REGION_PRECOMPILED
		       : REGION_NATIVE;
}

typedef struct {
	const RuntimeSubject *subject;
	guint64 address;
	FilePlace place;
} FileSearch;

static void open_mapping(void *context, const ProcessEvent *event)
{
	FileSearch *search = context;
	ObjectOrigin origin = mappings_origin(event, search->subject->process->root);

	if (*event->path == '/' && !search->place.object)
		search->place =
			(FilePlace){objects_open(object_owner(search->subject->object), &origin),
				    search->address - event->start + event->offset};
}

/* An assembly without precompiled code is not mapped as code, so no event has told of it. */
static FilePlace open_file(void *context, guint64 address)
{
	FileSearch search = {((const DotnetProcess *)context)->subject, address, {0}};
	const Process *process = search.subject->process;

	procfs_scan_at(process->guard, process->pid, process->thread, address, open_mapping,
		       &search);
	return search.place;
}

DotnetFiles dotnet_files_of(DotnetProcess *process)
{
	return (DotnetFiles){find_region, open_file, process};
}

typedef struct {
	Object *object;
	MethodQuestion question;
} AskedMethod;

static PlaceProgress revise(Place *place, void *context)
{
	const AskedMethod *asked = context;
	SourceFrame frame;
	Answer answer = object_method(asked->object, &asked->question, &frame);

	if (answer == ANSWER_PENDING || answer == ANSWER_FAILED)
		return answer == ANSWER_PENDING ? PLACE_AWAITED : PLACE_OVERDUE;
	if (answer == ANSWER_READY)
		place_revise(place, 0,
			     &(PlaceFrame){frame.name, frame.file, frame.line, FRAME_DOTNET,
					   asked->question.method ? FRAME_COMPILED : 0,
					   frame.start_line});
	return PLACE_FINAL;
}

static void asked_free(void *asked)
{
	object_unref(((AskedMethod *)asked)->object);
	g_free(asked);
}

Place *dotnet_place_new(Object *object, const MethodQuestion *question)
{
	Place *place =
		place_new(&(PlaceFrame){.name = DOTNET_UNKNOWN_NAME, .kind = FRAME_DOTNET}, 1);
	AskedMethod asked = {object_ref(object), *question};

	place_await_name(place,
			 &(PlaceReviser){revise, g_memdup2(&asked, sizeof(asked)), asked_free});
	return place;
}
