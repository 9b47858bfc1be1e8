#include "runtime/go/labels.h"

#include "bpf/runtime/go.h"
#include "runtime/go/layout.h"

typedef struct {
	struct go_string key, value;
} GoPair;

typedef struct {
	guint8 hashes[GO_BUCKET_SLOTS];
	struct go_string keys[GO_BUCKET_SLOTS], values[GO_BUCKET_SLOTS];
	guint64 overflow;
} GoBucket;
G_STATIC_ASSERT(sizeof(GoBucket) == GO_BUCKET_SIZE);

gboolean go_add_label(RuntimeStack *stack, const char *key, gsize key_length, const char *bytes,
		      gsize length)
{
	g_autofree char *value = g_strndup(bytes, MIN(length, GO_VALUE_SIZE));
	static const char decimal_span[] = "span id";
	guint64 span;

	if (key_length > GO_KEY_SIZE)
		return FALSE;
	/* That is how Datadog's tracer has it. */
	if (key_length == strlen(decimal_span) && !memcmp(key, decimal_span, key_length) &&
	    g_ascii_string_to_unsigned(value, 10, 0, G_MAXUINT64, &span, NULL)) {
		g_free(value);
		value = g_strdup_printf("%016" G_GINT64_MODIFIER "x", span);
	}
	runtime_stack_add_attribute(stack, key, key_length, value, strlen(value));
	return length <= GO_VALUE_SIZE;
}

/* Adds to the pairs, and returns the bucket that it overflowed into, or 0. */
static guint64 read_bucket(const Process *process, guint64 address, GoPair *pairs, guint *count)
{
	GoBucket bucket;

	if (!process_read(process, address, &bucket, sizeof(bucket)))
		return 0;
	for (guint i = 0; i < GO_BUCKET_SLOTS && *count < GO_MAX_LABELS; i++)
		if (bucket.hashes[i] >= GO_LEAST_HASH)
			pairs[(*count)++] = (GoPair){bucket.keys[i], bucket.values[i]};
	return bucket.overflow;
}

/* These two return how many pairs they have read, and say how many there are. */
static guint read_slice(const Process *process, guint64 address, GoPair *pairs, guint *total)
{
	struct go_string slice;

	if (!process_read(process, address, &slice, sizeof(slice)))
		return 0;
	*total = GO_LENGTH(slice.length);

	guint count = MIN(*total, GO_MAX_LABELS);

	return process_read(process, slice.bytes, pairs, count * sizeof(*pairs)) ? count : 0;
}

static guint read_map(const Process *process, guint64 address, GoPair *pairs, guint *total)
{
	struct go_map map;
	guint count = 0;

	if (!process_read(process, address, &address, sizeof(address)) ||
	    !process_read(process, address, &map, sizeof(map)))
		return 0;
	*total = GO_LENGTH(map.count);

	for (guint i = 0; i < GO_MAX_BUCKETS && !(i >> MIN(map.bucket_bits, 31)); i++) {
		guint64 next =
			read_bucket(process, map.buckets + i * sizeof(GoBucket), pairs, &count);

		if (next)
			read_bucket(process, next, pairs, &count);
	}
	return MIN(count, *total);
}

static struct iovec range_of(struct go_string string, gsize most)
{
	return (struct iovec){GSIZE_TO_POINTER(string.bytes), MIN(string.length, most)};
}

void go_read_labels(const Process *process, guint minor, guint64 address, RuntimeStack *stack)
{
	GoPair pairs[GO_MAX_LABELS];
	struct iovec ranges[GO_MAX_LABELS][2];
	char bytes[GO_MAX_LABELS * sizeof(struct go_label)];
	const char *key = bytes;
	guint missing = 0;
	guint count = minor < GO_FIRST_WITH_SLICE ? read_map(process, address, pairs, &missing)
						  : read_slice(process, address, pairs, &missing);

	for (guint i = 0; i < count; i++) {
		ranges[i][0] = range_of(pairs[i].key, GO_KEY_SIZE);
		ranges[i][1] = range_of(pairs[i].value, GO_VALUE_SIZE);
	}
	if (count && !process_gather(process, (const struct iovec *)ranges, 2 * count, bytes))
		count = 0;
	for (guint i = 0; i < count; i++) {
		const char *value = key + ranges[i][0].iov_len;

		missing -=
			go_add_label(stack, key, pairs[i].key.length, value, pairs[i].value.length);
		key = value + ranges[i][1].iov_len;
	}
	stack->cut_attributes += missing;
}
