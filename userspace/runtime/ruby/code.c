#include "runtime/ruby/code.h"

#include "runtime/ruby/lines.h"
#include "runtime/ruby/objects.h"

/* What a place takes beside its strings. */
#define PLACE_SIZE 96

typedef struct {
	char *name, *file;
	guint32 first_line;
	RubyLines lines;
} RubyCode;

static void code_free(void *data)
{
	RubyCode *code = data;

	g_free(code->name);
	g_free(code->file);
	ruby_lines_clear(&code->lines);
	g_free(code);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(RubyCode, code_free)

static gboolean read_body(RubyCode *code, const RubyHeap *heap, const struct ruby_frame *sampled)
{
	const struct ruby_layout *layout = &heap->build.walker;
	struct ruby_body body;
	guint64 label_hash, path_hash;

	if (!memory_read(&heap->memory, sampled->body, &body, sizeof(body)))
		return FALSE;
	/* The lines come first: the names then vouch for them too. */
	ruby_lines_read(&code->lines, &heap->memory, sampled->body + heap->build.body_lines,
			body.size);
	code->first_line = ruby_first_line(layout, &body);
	code->name = ruby_read_string(heap, body.label, &label_hash);
	code->file = ruby_read_string(heap, ruby_path_string(layout, &heap->memory, body.path),
				      &path_hash);
	return code->name && code->file &&
	       ruby_body_identity(&body, label_hash, path_hash) == sampled->body_identity;
}

/* How long the "block (2 levels) in " or "rescue in " is that a label starts with. */
static int nesting_length(const char *label)
{
	const char *last = label ? g_strrstr(label, " in ") : NULL;

	return last ? last + strlen(" in ") - label : 0;
}

/* Gives `code` its method's name and class, if the entry is the sampled one before and after. */
static gboolean read_method(RubyCode *code, const RubyHeap *heap, const RubyFrame *frame)
{
	const struct ruby_frame *sampled = &frame->sampled;
	struct ruby_method method = {0};

	if (ruby_read_method(&heap->memory, sampled->entry, &method) != sampled->entry_identity)
		return FALSE;

	g_autofree char *name = ruby_read_id(heap, method.definition.id);
	g_autofree char *owner = ruby_read_owner(heap, method.entry.class);
	g_autofree char *label = g_steal_pointer(&code->name);

	code->name =
		name ? g_strdup_printf("%.*s%s%s", frame->is_method ? 0 : nesting_length(label),
				       label ?: "", owner ?: "", name)
		     : g_steal_pointer(&label);
	return ruby_read_method(&heap->memory, sampled->entry, &method) == sampled->entry_identity;
}

static RubyCode *read_code(const RubyHeap *heap, const RubyFrame *frame)
{
	g_autoptr(RubyCode) code = g_new0(RubyCode, 1);

	if ((frame->sampled.body && !read_body(code, heap, &frame->sampled)) ||
	    (frame->sampled.entry && !read_method(code, heap, frame)) || !code->name ||
	    !*code->name)
		return NULL;
	return g_steal_pointer(&code);
}

/* Beside its places, which go by position, a frame's code has two entries. */
#define ENTRY_CODE (1ULL << 32)
#define ENTRY_AS_SENT (2ULL << 32)

static NameKey key_of(const RubyFrame *frame, guint64 entry)
{
	const struct ruby_frame *sampled = &frame->sampled;
	guint64 identity = (guint64)sampled->body_identity << 32 | sampled->entry_identity;

	return (NameKey){sampled->body ?: sampled->entry,
			 script_mix(identity, frame->is_method) + entry};
}

static gsize size_of(const RubyCode *code)
{
	return PLACE_SIZE + strlen(code->name) + strlen(code->file ?: "");
}

static Place *add_place(NameCache *cache, NameKey key, const RubyCode *code, guint32 line)
{
	PlaceFrame frame = {code->name, code->file, line, FRAME_RUBY,
			    .start_line = code->first_line};

	return name_cache_add(cache, key, place_new(&frame, 1), size_of(code),
			      (GDestroyNotify)place_unref);
}

/* By the names that this sample or an earlier one took along, which lack the class and line. */
static Place *place_as_sent(NameCache *cache, const RubyFrame *frame)
{
	const struct ruby_names *names = frame->names;
	Place *place = name_cache_find(cache, key_of(frame, ENTRY_AS_SENT));

	if (place || !names || !names->name_size)
		return place;

	g_autoptr(RubyCode) code = g_new0(RubyCode, 1);

	code->name = g_utf8_make_valid(names->name, MIN(names->name_size, sizeof(names->name)));
	if (names->file_size)
		code->file =
			g_utf8_make_valid(names->file, MIN(names->file_size, sizeof(names->file)));
	code->first_line = names->first_line;
	return add_place(cache, key_of(frame, ENTRY_AS_SENT), code, 0);
}

static const RubyCode *find_code(NameCache *cache, const RubyHeap *heap, const RubyFrame *frame)
{
	RubyCode *code = name_cache_find(cache, key_of(frame, ENTRY_CODE));

	if (code || !(code = read_code(heap, frame)))
		return code;
	return name_cache_add(cache, key_of(frame, ENTRY_CODE), code,
			      size_of(code) + ruby_lines_size(&code->lines), code_free);
}

Place *ruby_place_of(NameCache *cache, const RubyHeap *heap, const RubyFrame *frame)
{
	if (!frame->sampled.body && !frame->sampled.entry)
		return NULL;

	NameKey key = key_of(frame, frame->position);
	Place *place = name_cache_find(cache, key);

	if (place)
		return place;

	const RubyCode *code = find_code(cache, heap, frame);

	return code ? add_place(cache, key, code, ruby_line_at(&code->lines, frame->position))
		    : place_as_sent(cache, frame);
}
