/* object/object.h, from the script. A function is named for its file, or with lines "PATH+". */
#include "tests/unit/scripted/script.h"

#include <sys/eventfd.h>
#include <unistd.h>

/* Most of these have no use for their arguments. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

struct Objects {
	int fd;
};

struct Object {
	ScriptedFile file;
};

Objects *objects_new(gsize budget, GError **error)
{
	return g_memdup2(&(Objects){eventfd(0, EFD_CLOEXEC)}, sizeof(Objects));
}

void objects_free(Objects *objects)
{
	close(objects->fd);
	g_free(objects);
}

void objects_set_guard(Objects *objects, StallGuard *guard)
{
}

int objects_fd(const Objects *objects)
{
	return objects->fd;
}

gboolean objects_dispatch(Objects *objects)
{
	return FALSE;
}

void objects_flush(Objects *objects)
{
}

gboolean objects_are_busy(const Objects *objects)
{
	return FALSE;
}

void objects_tidy(Objects *objects)
{
}

Counters objects_counters(const Objects *objects)
{
	return (Counters){0};
}

const char *objects_problem(const Objects *objects)
{
	return NULL;
}

void objects_limit_readers(Objects *objects, ReaderLimits limits)
{
	script.limits = limits;
}

void objects_shed_debug(Objects *objects)
{
	script.debug_sheds++;
}

void objects_shed_names(Objects *objects)
{
	script.name_sheds++;
}

Object *objects_open(Objects *objects, const ObjectOrigin *origin)
{
	for (guint i = 0; i < script.files->len; i++)
		if (g_str_equal(object_path(script.files->pdata[i]), origin->path))
			return script.files->pdata[i];
	g_assert_not_reached();
}

Object *objects_open_vdso(Objects *objects)
{
	return (Object *)script_file("[vdso]");
}

Object *object_ref(Object *object)
{
	return object;
}

void object_unref(Object *object)
{
}

guint32 object_id(const Object *object)
{
	return object->file.id;
}

const char *object_path(const Object *object)
{
	return object->file.path;
}

gboolean object_is_packed(G_GNUC_UNUSED const Object *object)
{
	return FALSE;
}

const char *object_build_id(const Object *object)
{
	return "";
}

Answer object_rules(Object *object, guint32 chunk, RuleChunk *rules)
{
	static const struct unwind_rule entry = {.kind = RULE_ENTRY};

	*rules = (RuleChunk){.rules = &entry};
	return object->file.rules;
}

Answer object_cfi_row(Object *object, guint64 offset, const CfiRow **row)
{
	return ANSWER_NONE;
}

Answer object_frames(Object *object, guint64 offset, Urgency urgency, SourceFrames *frames)
{
	static SourceFrame frame;
	static char name[64];
	gboolean has_symbols = object->file.symbols == ANSWER_READY;
	gboolean has_lines = has_symbols && object->file.lines == ANSWER_READY;

	if (urgency < (has_lines ? URGENCY_NONE : has_symbols ? URGENCY_SOON : URGENCY_NOW))
		return ANSWER_PENDING;
	g_snprintf(name, sizeof(name), "%s%s", has_symbols ? object->file.path + 1 : "?",
		   has_lines ? "+" : "");
	frame = (SourceFrame){.name = name, .file = ""};
	*frames = (SourceFrames){.frames = &frame, .length = 1, .final = has_lines};
	return ANSWER_READY;
}

Answer object_symbol(Object *object, const char *name, Symbol *symbol)
{
	return ANSWER_NONE;
}

Answer object_export(Object *object, const char *name, Symbol *symbol)
{
	*symbol = (Symbol){.address = 0x100, .size = 0x100};
	if (object->file.exports != ANSWER_READY)
		return object->file.exports;
	return g_strcmp0(name, object->file.marker) ? ANSWER_NONE : ANSWER_READY;
}

Answer object_address(Object *object, guint64 offset, guint64 *address)
{
	*address = offset;
	return ANSWER_READY;
}

Answer object_usdt(Object *object, const char *provider, const char *name, const UsdtSite **sites,
		   guint *length)
{
	return ANSWER_NONE;
}

Answer object_checksum(Object *object, guint64 offset, guint64 size, guint64 *checksum)
{
	return ANSWER_NONE;
}

Answer object_tls(Object *object, const char *name, TlsSymbol *variable)
{
	return ANSWER_NONE;
}

Answer object_method(Object *object, const MethodQuestion *question, SourceFrame *frame)
{
	return ANSWER_NONE;
}

Answer object_dotnet_version(Object *object, guint64 *version)
{
	return ANSWER_NONE;
}

Objects *object_owner(const Object *object)
{
	return NULL;
}

Answer object_go(Object *object, GoProgram *program)
{
	return ANSWER_NONE;
}
