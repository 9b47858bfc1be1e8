#include "profile/profile.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/interner.h"
#include "base/trie.h"

G_STATIC_ASSERT(sizeof(Frame) == 40);
#define SAMPLE_KEY_SIZE G_STRUCT_OFFSET(Sample, time)

struct Profile {
	ProfileMode mode;
	gboolean may_drop_times;
	ProfileSpan span;
	ProfileBound bound;
	GPtrArray *comments;
	GStringChunk *text;
	GPtrArray *strings;
	GHashTable *string_ids;
	Interner frames;
	Trie stacks;
	GPtrArray *label_sets; /* GBytes of Labels in key order */
	GHashTable *label_ids;
	GArray *events;
	GArray *timed;
	Interner totals;
	GArray *counters;
};

Profile *profile_new(ProfileMode mode)
{
	Profile *profile = g_new0(Profile, 1);

	profile->may_drop_times = mode == PROFILE_TIMED_WHILE_FEW;
	profile->mode = profile->may_drop_times ? PROFILE_TIMED : mode;
	profile->comments = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(profile->comments, NULL);
	profile->text = g_string_chunk_new(16384);
	profile->strings = g_ptr_array_new();
	profile->string_ids = g_hash_table_new(hash_text, g_str_equal);
	profile->label_sets = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	profile->label_ids = g_hash_table_new(g_bytes_hash, g_bytes_equal);
	profile->events = g_array_new(FALSE, FALSE, sizeof(Event));
	profile->timed = g_array_new(FALSE, FALSE, sizeof(Sample));
	profile->counters = g_array_new(FALSE, TRUE, sizeof(guint64));
	interner_init(&profile->frames, sizeof(Frame), sizeof(Frame));
	trie_init(&profile->stacks);
	interner_init(&profile->totals, sizeof(Sample), SAMPLE_KEY_SIZE);

	g_ptr_array_add(profile->strings, "");
	g_ptr_array_add(profile->label_sets, g_bytes_new(NULL, 0));
	/* The empty frame holds a key that no real one has. */
	profile_add_frame(profile, &(Frame){.kind = FRAME_MARKER});
	return profile;
}

void profile_free(Profile *profile)
{
	if (!profile)
		return;
	g_ptr_array_unref(profile->comments);
	g_string_chunk_free(profile->text);
	g_ptr_array_unref(profile->strings);
	g_hash_table_unref(profile->string_ids);
	g_hash_table_unref(profile->label_ids);
	g_ptr_array_unref(profile->label_sets);
	g_array_unref(profile->events);
	g_array_unref(profile->timed);
	g_array_unref(profile->counters);
	interner_clear(&profile->frames);
	trie_clear(&profile->stacks);
	interner_clear(&profile->totals);
	g_free(profile);
}

ProfileMode profile_mode(const Profile *profile)
{
	return profile->mode;
}

ProfileSpan profile_span(const Profile *profile)
{
	return profile->span;
}

void profile_set_span(Profile *profile, ProfileSpan span)
{
	profile->span = span;
}

ProfileBound profile_bound(const Profile *profile)
{
	return profile->bound;
}

void profile_set_bound(Profile *profile, ProfileBound bound)
{
	profile->bound = bound;
}

void profile_add_comment(Profile *profile, const char *comment)
{
	g_ptr_array_insert(profile->comments, (int)profile->comments->len - 1,
			   g_utf8_make_valid(comment, -1));
}

const char *const *profile_comments(const Profile *profile)
{
	return (const char *const *)profile->comments->pdata;
}

StringId profile_find_string(const Profile *profile, const char *text)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(profile->string_ids, text));
}

StringId profile_add_string(Profile *profile, const char *text)
{
	if (!text || !*text)
		return 0;

	StringId id = profile_find_string(profile, text);
	g_autofree char *repaired = NULL;

	if (!id && !g_utf8_validate(text, -1, NULL)) {
		text = repaired = g_utf8_make_valid(text, -1);
		id = profile_find_string(profile, text);
	}
	if (id)
		return id;

	char *copy = g_string_chunk_insert(profile->text, text);

	g_hash_table_insert(profile->string_ids, copy, GUINT_TO_POINTER(profile->strings->len));
	g_ptr_array_add(profile->strings, copy);
	return profile->strings->len - 1;
}

const char *profile_string(const Profile *profile, StringId id)
{
	return profile->strings->pdata[id];
}

FrameId profile_add_frame(Profile *profile, const Frame *frame)
{
	return interner_add(&profile->frames, frame);
}

const Frame *profile_frame(const Profile *profile, FrameId id)
{
	return interner_at(&profile->frames, id);
}

StackId profile_add_call(Profile *profile, StackId caller, FrameId frame)
{
	return caller || frame ? trie_add(&profile->stacks, caller, frame) : 0;
}

StackNode profile_stack(const Profile *profile, StackId id)
{
	return (StackNode){profile->stacks.nodes[id].parent, profile->stacks.nodes[id].key};
}

static int compare_labels(const void *a, const void *b)
{
	StringId left = ((const Label *)a)->key, right = ((const Label *)b)->key;

	return (left > right) - (left < right);
}

LabelsId profile_add_labels(Profile *profile, const Label *labels, guint length)
{
	if (!length)
		return 0;

	Label *sorted = g_memdup2(labels, length * sizeof(Label));

	qsort(sorted, length, sizeof(Label), compare_labels);

	g_autoptr(GBytes) set = g_bytes_new_take(sorted, length * sizeof(Label));
	LabelsId id = GPOINTER_TO_UINT(g_hash_table_lookup(profile->label_ids, set));

	if (id)
		return id;
	g_hash_table_insert(profile->label_ids, set, GUINT_TO_POINTER(profile->label_sets->len));
	g_ptr_array_add(profile->label_sets, g_steal_pointer(&set));
	return profile->label_sets->len - 1;
}

LabelsId profile_add_label(Profile *profile, LabelsId base, const char *key, const char *value)
{
	Label added = {profile_add_string(profile, key), profile_add_string(profile, value)};
	guint length, kept = 0;
	const Label *old = profile_labels(profile, base, &length);
	g_autofree Label *labels = g_new(Label, length + 1);

	for (guint i = 0; i < length; i++)
		if (old[i].key != added.key)
			labels[kept++] = old[i];
	if (added.value)
		labels[kept++] = added;
	return profile_add_labels(profile, labels, kept);
}

const Label *profile_labels(const Profile *profile, LabelsId id, guint *length)
{
	gsize size;
	const Label *labels = g_bytes_get_data(profile->label_sets->pdata[id], &size);

	*length = size / sizeof(Label);
	return labels;
}

const char *profile_label(const Profile *profile, LabelsId id, const char *key)
{
	guint length;
	const Label *labels = profile_labels(profile, id, &length);

	for (guint i = 0; i < length; i++)
		if (g_str_equal(profile_string(profile, labels[i].key), key))
			return profile_string(profile, labels[i].value);
	return "";
}

const char *profile_sample_label(const Profile *profile, const Sample *sample, const char *key,
				 char digits[PROFILE_NUMBER_ROOM])
{
	gint64 number = g_str_equal(key, "pid")	  ? sample->pid
			: g_str_equal(key, "tid") ? sample->tid
			: g_str_equal(key, "cpu") ? sample->cpu
						  : G_GINT64_CONSTANT(-1);

	if (number >= 0) {
		g_snprintf(digits, PROFILE_NUMBER_ROOM, "%u", (guint)number);
		return digits;
	}
	if (g_str_equal(key, "event"))
		return profile_event(profile, sample->event)->name;

	const char *value = profile_label(profile, sample->labels, key);

	return *value ? value : profile_label(profile, sample->attributes, key);
}

static const char *own_string(Profile *profile, const char *text)
{
	return profile_string(profile, profile_add_string(profile, text));
}

guint32 profile_add_event(Profile *profile, const Event *event)
{
	Event own = {
		.name = own_string(profile, event->name),
		.type = own_string(profile, event->type),
		.unit = own_string(profile, event->unit),
		.period = event->period,
		.precise = event->precise,
		.counter_count = event->counter_count,
		.is_gauge = event->is_gauge,
	};

	for (guint i = 0; i < event->counter_count; i++)
		own.counters[i] = own_string(profile, event->counters[i]);
	for (guint i = 0; i < profile->events->len; i++) {
		const Event *known = profile_event(profile, i);

		if (known->name == own.name &&
		    !memcmp(known->counters, own.counters, sizeof(own.counters)))
			return i;
	}
	g_array_append_val(profile->events, own);
	return profile->events->len - 1;
}

const Event *profile_event(const Profile *profile, guint32 index)
{
	return &g_array_index(profile->events, Event, index);
}

static void keep_sample(Profile *profile, const Sample *sample, const guint64 *counters)
{
	guint counter_count = profile_event(profile, sample->event)->counter_count;
	guint32 before = profile_sample_count(profile);
	Sample added = *sample;

	added.counters = profile->counters->len;
	if (profile->mode == PROFILE_TIMED) {
		g_array_append_val(profile->timed, added);
	} else {
		added.cpu = added.time = added.wall = added.duration = 0;

		guint32 index = interner_add(&profile->totals, &added);
		Sample *total = interner_at(&profile->totals, index);

		if (index < before) {
			/* Foreign files can hold any numbers: saturate. */
			if (__builtin_add_overflow(total->weight, added.weight, &total->weight))
				total->weight = added.weight < 0 ? -G_MAXINT64 : G_MAXINT64;
			if (__builtin_add_overflow(total->count, added.count, &total->count))
				total->count = G_MAXUINT32;
		}
		added.counters = total->counters;
	}
	if (counter_count && profile_sample_count(profile) > before)
		g_array_set_size(profile->counters, profile->counters->len + counter_count);
	for (guint i = 0; counters && i < counter_count; i++)
		g_array_index(profile->counters, guint64, added.counters + i) += counters[i];
}

static void drop_times(Profile *profile)
{
	g_autoptr(GArray) timed = profile->timed;
	g_autoptr(GArray) counters = profile->counters;

	profile->mode = PROFILE_TOTALS;
	profile->may_drop_times = FALSE;
	profile->timed = g_array_new(FALSE, FALSE, sizeof(Sample));
	profile->counters = g_array_new(FALSE, TRUE, sizeof(guint64));
	for (guint i = 0; i < timed->len; i++) {
		const Sample *sample = &g_array_index(timed, Sample, i);

		keep_sample(profile, sample,
			    counters->len ? &g_array_index(counters, guint64, sample->counters)
					  : NULL);
	}
	profile_add_comment(profile, "There were too many samples to keep the time of each.");
}

void profile_add_sample(Profile *profile, const Sample *sample, const guint64 *counters)
{
	keep_sample(profile, sample, counters);
	if (profile->may_drop_times && profile->timed->len > PROFILE_FEW_SAMPLES)
		drop_times(profile);
}

const Sample *profile_sample(const Profile *profile, guint32 index)
{
	if (profile->mode == PROFILE_TIMED)
		return &g_array_index(profile->timed, Sample, index);
	return interner_at(&profile->totals, index);
}

const guint64 *profile_counters(const Profile *profile, const Sample *sample)
{
	if (!profile_event(profile, sample->event)->counter_count)
		return NULL;
	return &g_array_index(profile->counters, guint64, sample->counters);
}

guint32 profile_string_count(const Profile *profile)
{
	return profile->strings->len;
}

guint32 profile_frame_count(const Profile *profile)
{
	return profile->frames.length;
}

guint32 profile_stack_count(const Profile *profile)
{
	return profile->stacks.length;
}

guint32 profile_labels_count(const Profile *profile)
{
	return profile->label_sets->len;
}

guint32 profile_event_count(const Profile *profile)
{
	return profile->events->len;
}

guint32 profile_sample_count(const Profile *profile)
{
	return profile->mode == PROFILE_TIMED ? profile->timed->len : profile->totals.length;
}

gsize profile_size(const Profile *profile)
{
	return 32768 + profile_sample_count(profile) * sizeof(Sample) +
	       (gsize)profile_stack_count(profile) * 20 + (gsize)profile_frame_count(profile) * 52 +
	       (gsize)profile_string_count(profile) * 80 +
	       (gsize)profile_labels_count(profile) * 128;
}
