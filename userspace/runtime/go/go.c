/* Go's pprof labels. Its frames are native ones, which elf/go/ names. */
#include "bpf/runtime/go.h"

#include "base/error.h"
#include "base/machine.h"
#include "runtime/go/labels.h"
#include "runtime/go/layout.h"
#include "runtime/tls.h"

#define ARM64_G 28
#define PPC64_G 30

static Answer recognise(Object *object)
{
	GoProgram program;
	Answer answer = object_go(object, &program);

	return answer == ANSWER_READY && !program.has_labels ? ANSWER_NONE : answer;
}

static struct go_layout layout_of(guint minor)
{
	return (struct go_layout){
		.g_register = HOST_MACHINE == EM_AARCH64 ? ARM64_G : PPC64_G,
		.g_m = GO_G_M,
		.m_curg = minor < 25 ? 192 : 184,
		.g_labels = go_g_labels(minor),
		.labels_are_map = minor < GO_FIRST_WITH_SLICE,
	};
}

static Attach attach(const RuntimeSubject *subject, G_GNUC_UNUSED void **state,
		     struct runtime_entry *entry, GError **error)
{
	GoProgram program;
	Answer answer = object_go(subject->object, &program);

	if (answer != ANSWER_READY)
		return answer == ANSWER_PENDING ? ATTACH_WAITING : ATTACH_LATER;
	if (program.minor < GO_OLDEST || program.minor > GO_NEWEST ||
	    (HOST_MACHINE == EM_X86_64 && !program.g.offset && !program.g.slot)) {
		(void)error_failed(
			error,
			"%s is built with Go 1.%u, so its pprof labels are not read: those of ordinary builds with 1.%d to 1.%d are",
			object_path(subject->object), program.minor, GO_OLDEST, GO_NEWEST);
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

	return go_add_label(stack, label->key, GO_LENGTH(*words >> GO_LENGTH_BITS), label->value,
			    GO_LENGTH(*words));
}

static void read_sample(G_GNUC_UNUSED void *state, const RuntimeSample *sample, RuntimeStack *stack)
{
	guint missing = sample->side_count ? GO_LENGTH(*sample->side) : 0;
	guint end = MIN(sample->side_count, 1 + GO_MAX_LABELS * (1 + GO_LABEL_WORDS));

	runtime_stack_keep_all(stack, sample);
	for (guint i = 1; missing && i + GO_LABEL_WORDS < end; i += 1 + GO_LABEL_WORDS)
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
