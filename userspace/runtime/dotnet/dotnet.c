/* Attaches to .NET's runtime, CoreCLR: a library, or a part of a single-file program. */
#include "bpf/runtime/dotnet.h"

#include "base/error.h"
#include "runtime/age.h"
#include "runtime/build.h"
#include "runtime/dotnet/reader.h"
#include "runtime/dotnet/x86_64_frame.h"

G_STATIC_ASSERT(sizeof(struct dotnet_layout) <= sizeof(((struct runtime_entry *)0)->layout));

#define FRAMEWORK_FOLDER "/Microsoft.NETCore.App/"

enum {
	EXPORT_TABLE, /* of the addresses of its globals, for debuggers */
	EXPORT_DESCRIPTOR,
	EXPORT_SINGLE_FILE,
	EXPORT_COUNT
};

static const char *const exports[EXPORT_COUNT] = {"g_dacTable", "DotNetRuntimeContractDescriptor",
						  "DotNetRuntimeInfo"};

typedef struct {
	DotnetProcess process;
	Memory memory;
	DotnetLayout layout;
	guint64 table;
	DotnetReader *reader;
	RuntimeAge age;
} Dotnet;

/* A build from source may have no version in its file. Leaves 0 if it is not known. */
static Attach find_version(Object *object, guint64 *version)
{
	Answer answer = object_dotnet_version(object, version);
	const char *folder = strstr(object_path(object), FRAMEWORK_FOLDER);

	if (answer == ANSWER_PENDING || answer == ANSWER_FAILED)
		return answer == ANSWER_PENDING ? ATTACH_WAITING : ATTACH_LATER;
	if (!*version && folder)
		*version = g_ascii_strtoull(folder + strlen(FRAMEWORK_FOLDER), NULL, 10);
	return ATTACH_DONE;
}

static Attach find_layout(const RuntimeSubject *subject, guint64 version, const Symbol *descriptor,
			  DotnetLayout *layout, GError **error)
{
	Memory memory = memory_of(subject->process);
	DescriptorReading reading = DESCRIPTOR_UNKNOWN;

	*layout = dotnet_layout_fixed(version);
	if (version >= DOTNET_OLDEST && version < DOTNET_DESCRIBED_SINCE)
		return ATTACH_DONE;
	if (version >= DOTNET_DESCRIBED_SINCE && descriptor->address)
		reading = dotnet_layout_read(layout, &memory, subject->bias + descriptor->address);
	if (reading != DESCRIPTOR_UNKNOWN)
		return reading == DESCRIPTOR_READ ? ATTACH_DONE : ATTACH_LATER;
	(void)error_failed(error,
			   "%s is of a .NET that smolder does not know (%" G_GUINT64_FORMAT
			   "; it knows 8 to 10), so its methods have names only with "
			   "DOTNET_PerfMapEnabled=1",
			   object_path(subject->object), version);
	return ATTACH_FAILED;
}

static Attach attach(const RuntimeSubject *subject, void **state, struct runtime_entry *entry,
		     GError **error)
{
	Symbol symbols[EXPORT_COUNT];
	guint64 version = 0;
	DotnetLayout layout;
	Attach found = runtime_find_symbols(subject->object, exports, EXPORT_COUNT, symbols);
	Attach result = find_version(subject->object, &version);

	if (found != ATTACH_DONE || result != ATTACH_DONE)
		return MIN(found, result);
	result = find_layout(subject, version, &symbols[EXPORT_DESCRIPTOR], &layout, error);
	if (result != ATTACH_DONE)
		return result;

	Dotnet *dotnet = *state = g_new(Dotnet, 1);
	guint64 table = subject->bias + symbols[EXPORT_TABLE].address;
	DotnetFiles files = dotnet_files_of(&dotnet->process);

	*dotnet = (Dotnet){{subject, table}, memory_of(subject->process), layout, .table = table};
	dotnet->reader =
		dotnet_reader_new(&dotnet->layout, &dotnet->memory, &files, subject->names->budget);
	entry->flags = RUNTIME_CLAIMS_GENERATED |
		       (symbols[EXPORT_SINGLE_FILE].address ? RUNTIME_CLAIMS_BARE : 0);
	return ATTACH_DONE;
}

static void detach(void *state)
{
	dotnet_reader_free(((Dotnet *)state)->reader);
	g_free(state);
}

static gboolean update(void *state, struct runtime_entry *entry)
{
	const Dotnet *dotnet = state;
	struct dotnet_layout walker = dotnet_reader_walker(dotnet->reader);

	walker.can_wait = runtime_age_can_wait(dotnet->age);

	gboolean is_news = memcmp(entry->layout, &walker, sizeof(walker)) != 0;

	memcpy(entry->layout, &walker, sizeof(walker));
	return is_news;
}

static void read_sample(void *state, const RuntimeSample *sample, RuntimeStack *stack)
{
	Dotnet *dotnet = state;

	runtime_age_note(&dotnet->age, sample->time);
	/* The table is filled in as the runtime starts. */
	if (!dotnet->layout.range_map)
		dotnet->layout.range_map = memory_peek(&dotnet->memory, dotnet->table, 8);
	dotnet_reader_read(dotnet->reader, sample, stack);
}

static gsize size_of(const void *state)
{
	return dotnet_reader_size(((const Dotnet *)state)->reader);
}

static void shed(void *state, G_GNUC_UNUSED guint64 now, G_GNUC_UNUSED gboolean must)
{
	dotnet_reader_shed(((Dotnet *)state)->reader);
}

/* The runtime's way from a native caller into a method. */
static gboolean is_plumbing(const char *function)
{
	return g_str_has_prefix(function, "CallDescrWorker") ||
	       g_str_has_prefix(function, "MethodDescCallSite::");
}

const Runtime dotnet_runtime = {
	.name = "dotnet",
	.marker = "g_dacTable",
	.kind = RUNTIME_DOTNET,
	.language = {"dotnet", ".NET", "dotnet", 292, 48},
	/* Until the kernel knows of it, the callers of small methods are passed over. */
	.is_urgent = TRUE,
	.attach = attach,
	.detach = detach,
	.update = update,
	.step = dotnet_step_any,
	.read = read_sample,
	.is_plumbing = is_plumbing,
	.size = size_of,
	.shed = shed,
};
