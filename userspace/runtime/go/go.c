/* Go's pprof labels. Its frames are native ones, which elf/go/ names. */
#include "bpf/runtime/go.h"

#include "base/error.h"
#include "base/machine.h"
#include "runtime/tls.h"

#define OLDEST 17
#define NEWEST 27
#define FIRST_WITH_SLICE 24
#define ARM64_G 28
#define PPC64_G 30

static Answer recognise(Object *object)
{
	GoProgram program;
	Answer answer = object_go(object, &program);

	return answer == ANSWER_READY && !program.has_labels ? ANSWER_NONE : answer;
}

/* Go publishes no offsets in a stripped file. These are from the DWARF of each release. */
static struct go_layout layout_of(guint minor)
{
	return (struct go_layout){
		.g_register = HOST_MACHINE == EM_AARCH64 ? ARM64_G : PPC64_G,
		.g_m = 48,
		.m_curg = minor < 25 ? 192 : 184,
		.g_labels = minor <= 20			 ? 360
			    : minor <= 22 || minor == 25 ? 344
							 : 352,
		.labels_are_map = minor < FIRST_WITH_SLICE,
	};
}

static Attach attach(const RuntimeSubject *subject, G_GNUC_UNUSED void **state,
		     struct runtime_entry *entry, GError **error)
{
	GoProgram program;
	Answer answer = object_go(subject->object, &program);

	if (answer != ANSWER_READY)
		return answer == ANSWER_PENDING ? ATTACH_WAITING : ATTACH_LATER;
	if (program.minor < OLDEST || program.minor > NEWEST ||
	    (HOST_MACHINE == EM_X86_64 && !program.g.offset && !program.g.slot)) {
		(void)error_failed(
			error,
			"%s is built with Go 1.%u, so its pprof labels are not read: those of ordinary builds with 1.%d to 1.%d are",
			object_path(subject->object), program.minor, OLDEST, NEWEST);
		return ATTACH_FAILED;
	}

	struct go_layout layout = layout_of(program.minor);
	Attach progress = HOST_MACHINE == EM_X86_64 ? tls_locate(subject, &program.g, &layout.g)
						    : ATTACH_DONE;

	entry->flags = RUNTIME_WALKS_SIDE;
	memcpy(entry->layout, &layout, sizeof(layout));
	return progress;
}

/* FALSE unless it is added in full. */
static gboolean add_label(const __u64 *words, RuntimeStack *stack)
{
	const struct go_label *label = (const struct go_label *)(words + 1);
	gsize key_length = GO_LENGTH(*words >> GO_LENGTH_BITS), length = GO_LENGTH(*words);
	g_autofree char *value = g_strndup(label->value, MIN(length, GO_VALUE_SIZE));
	static const char decimal_span[] = "span id";
	guint64 span;

	if (key_length > GO_KEY_SIZE)
		return FALSE;
	/* That is how Datadog's tracer has it. */
	if (key_length == strlen(decimal_span) && !memcmp(label->key, decimal_span, key_length) &&
	    g_ascii_string_to_unsigned(value, 10, 0, G_MAXUINT64, &span, NULL)) {
		g_free(value);
		value = g_strdup_printf("%016" G_GINT64_MODIFIER "x", span);
	}
	runtime_stack_add_attribute(stack, label->key, key_length, value, strlen(value));
	return length <= GO_VALUE_SIZE;
}

static void read_sample(G_GNUC_UNUSED void *state, const RuntimeSample *sample, RuntimeStack *stack)
{
	guint missing = sample->side_count ? GO_LENGTH(*sample->side) : 0;

	runtime_stack_keep_all(stack, sample);
	for (guint i = 1; missing && i + GO_LABEL_WORDS < sample->side_count;
	     i += 1 + GO_LABEL_WORDS)
		missing -= add_label(sample->side + i, stack);
	stack->cut_attributes += missing;
}

const Runtime go_runtime = {
	.name = "go",
	.recognise = recognise,
	.kind = RUNTIME_GO,
	.language = {"go", "Go", "go", 190, 60},
	.is_urgent = TRUE,
	.attach = attach,
	.read = read_sample,
};
