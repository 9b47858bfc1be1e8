#include "runtime/otel/process_context.h"

#include "otel_context.pb-c.h"
#include "process/procfs.h"

#define SIGNATURE "OTEL_CTX"
#define VERSION 2
#define MAX_PAYLOAD (256U << 10)
#define MAX_KEYS 256
#define MAX_TEXT 128

typedef struct {
	char signature[8];
	guint32 version, size;
	guint64 stamp; /* 0 while it changes */
	guint64 payload;
} ContextHeader;

void process_context_clear(ProcessContext *context)
{
	g_clear_pointer(&context->service, g_free);
	g_clear_pointer(&context->keys, g_ptr_array_unref);
}

static const OtelContext__Value *find_value(OtelContext__Attribute *const *attributes, gsize count,
					    const char *key)
{
	for (gsize i = 0; i < count; i++)
		if (g_str_equal(attributes[i]->key, key))
			return attributes[i]->value;
	return NULL;
}

gboolean process_context_parse(ProcessContext *context, const guint8 *payload, gsize size)
{
	OtelContext__Process *parsed = otel_context__process__unpack(NULL, size, payload);

	if (!parsed)
		return FALSE;

	const OtelContext__Resource *resource = parsed->resource;
	const OtelContext__Value *service =
		resource ? find_value(resource->attributes, resource->n_attributes, "service.name")
			 : NULL;
	const OtelContext__Value *schema =
		find_value(parsed->extra, parsed->n_extra, "threadlocal.schema_version");
	const OtelContext__Value *keys =
		find_value(parsed->extra, parsed->n_extra, "threadlocal.attribute_key_map");

	process_context_clear(context);
	/* An SDK that was given no name calls itself "unknown_service:PROGRAM". */
	if (service && *service->text && !g_str_has_prefix(service->text, "unknown_service"))
		context->service = g_strndup(service->text, MIN(strlen(service->text), MAX_TEXT));
	context->is_other_schema = schema && !g_str_equal(schema->text, "tls_v1") &&
				   !g_str_equal(schema->text, "tlsdesc_v1_dev");
	context->keys = g_ptr_array_new_with_free_func(g_free);
	for (gsize i = 0; keys && keys->array && i < MIN(keys->array->n_values, MAX_KEYS); i++) {
		const char *key = keys->array->values[i]->text;

		g_ptr_array_add(context->keys, g_strndup(key, MIN(strlen(key), MAX_TEXT)));
	}
	otel_context__process__free_unpacked(parsed, NULL);
	return TRUE;
}

guint64 process_context_find(StallGuard *guard, pid_t pid, pid_t tid)
{
	return procfs_find_mapping(guard, pid, tid, ":" SIGNATURE);
}

static gboolean read_header(const ProcessContext *context, const Process *process,
			    ContextHeader *header)
{
	return context->address &&
	       process_read(process, context->address, header, sizeof(*header)) &&
	       !memcmp(header->signature, SIGNATURE, sizeof(header->signature)) &&
	       header->version == VERSION && header->size <= MAX_PAYLOAD;
}

void process_context_refresh(ProcessContext *context, const Process *process, guint64 now,
			     guint64 pause)
{
	ContextHeader header, after;

	if (now < context->next_look || process->ended)
		return;
	context->first_look = context->first_look ?: now;
	context->next_look = now + pause;
	if (!read_header(context, process, &header)) {
		context->address =
			process_context_find(process->guard, process->pid, process->thread);
		if (!read_header(context, process, &header)) {
			context->next_look += 3 * (now - context->first_look);
			return;
		}
	}
	if (!header.stamp || header.stamp == context->stamp)
		return;

	g_autofree guint8 *payload = g_malloc(header.size + 1);

	if (process_read(process, header.payload, payload, header.size) &&
	    read_header(context, process, &after) && after.stamp == header.stamp) {
		context->stamp = header.stamp;
		process_context_parse(context, payload, header.size);
	}
}
