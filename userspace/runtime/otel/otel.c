/* The OpenTelemetry thread context, which an SDK in any language can publish. It has no frames. */
#include "bpf/runtime/otel.h"

#include "base/clock.h"
#include "runtime/otel/process_context.h"
#include "runtime/tls.h"

#define MARKER "otel_thread_ctx_v1"
#define MAX_ATTRIBUTES 16
/* Between two readings of the keys, when a record has one that is new. */
#define KEYS_PAUSE (10 * MILLISECOND)

typedef struct {
	const Process *process;
	ProcessContext context;
} OtelReader;

static Attach attach(const RuntimeSubject *subject, void **state, struct runtime_entry *entry,
		     G_GNUC_UNUSED GError **error)
{
	struct tls_place place;
	Attach progress = tls_locate_export(subject, MARKER, &place);

	if (progress != ATTACH_DONE)
		return progress;
	entry->flags = RUNTIME_WALKS_SIDE;
	memcpy(entry->layout, &place, sizeof(place));
	*state = g_memdup2(&(OtelReader){.process = subject->process}, sizeof(OtelReader));
	return ATTACH_DONE;
}

static void detach(void *reader)
{
	process_context_clear(&((OtelReader *)reader)->context);
	g_free(reader);
}

static void add_id(RuntimeStack *stack, const char *key, const guint8 *id, gsize size)
{
	char hex[33];

	for (gsize i = 0; i < size; i++)
		g_snprintf(hex + 2 * i, 3, "%02x", id[i]);
	if (strspn(hex, "0") < 2 * size)
		runtime_stack_add_attribute(stack, key, strlen(key), hex, 2 * size);
}

static const char *key_at(OtelReader *reader, guint index, guint64 time)
{
	const ProcessContext *context = &reader->context;

	if (!context->keys || index >= context->keys->len)
		process_context_refresh(&reader->context, reader->process, time, KEYS_PAUSE);
	return context->keys && index < context->keys->len ? context->keys->pdata[index] : NULL;
}

static void read_sample(void *state, const RuntimeSample *sample, RuntimeStack *stack)
{
	OtelReader *reader = state;
	gsize room = sample->side_count ? (sample->side_count - 1) * sizeof(__u64) : 0;

	runtime_stack_keep_all(stack, sample);
	if (room < sizeof(struct otel_record))
		return;

	const struct otel_record *record = (const struct otel_record *)(sample->side + 1);
	gsize size = MIN(record->size, room - sizeof(*record));

	key_at(reader, 0, sample->time); /* which also brings the schema */
	if (record->is_valid != 1 || reader->context.is_other_schema)
		return;
	for (gsize at = 0, count = 0; at + 2 <= size && at + 2 + record->attributes[at + 1] <= size;
	     at += 2 + record->attributes[at + 1]) {
		const char *key = count++ < MAX_ATTRIBUTES
					  ? key_at(reader, record->attributes[at], sample->time)
					  : NULL;

		stack->cut_attributes += !key;
		if (key)
			runtime_stack_add_attribute(stack, key, strlen(key),
						    (const char *)record->attributes + at + 2,
						    record->attributes[at + 1]);
	}
	stack->cut_attributes += size < record->size;
	add_id(stack, LABEL_TRACE_ID, record->trace_id, sizeof(record->trace_id));
	add_id(stack, LABEL_SPAN_ID, record->span_id, sizeof(record->span_id));
}

const Runtime otel_runtime = {
	.name = "otel",
	.marker = MARKER,
	.kind = RUNTIME_OTEL,
	.language = {"otel", "OpenTelemetry", NULL, 0, 0},
	.is_urgent = TRUE,
	.attach = attach,
	.detach = detach,
	.read = read_sample,
};
