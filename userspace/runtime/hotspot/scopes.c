#include "runtime/hotspot/scopes.h"

#include "runtime/hotspot/flow.h"

typedef struct {
	const JvmLayout *layout;
	const Memory *memory;
	const JvmNmethod *nmethod;
} ScopeSource;

/* `mark` may be NULL, for no scopes. */
static gboolean read_scopes(const ScopeSource *source, const JvmMark *mark, JvmScopes *scopes)
{
	scopes->length = 0;
	for (guint32 offset = mark ? mark->scope : 0; offset;
	     offset = scopes->at[scopes->length++].caller)
		if (scopes->length == JVM_MAX_SCOPES ||
		    !jvm_nmethod_scope(source->layout, source->memory, source->nmethod, offset,
				       &scopes->at[scopes->length]))
			return FALSE;
	return TRUE;
}

/* Such marks are made for -XX:+DebugNonSafepoints, or for an agent, and cover all the code. */
static gboolean is_of_plain_instructions(const JvmScopes *scopes)
{
	for (guint i = 0; i < scopes->length; i++)
		if (scopes->at[i].has_values)
			return FALSE;
	return scopes->length > 0;
}

/* Keeps the outermost scope, and those inside it that `other` has by the same calls. */
static void keep_shared(JvmScopes *scopes, const JvmScopes *other)
{
	guint kept = MIN(scopes->length, 1);

	while (kept < MIN(scopes->length, other->length)) {
		const JvmScope *one = &scopes->at[scopes->length - kept];
		const JvmScope *two = &other->at[other->length - kept];

		if (one->bytecode != two->bytecode || one[-1].method != two[-1].method)
			break;
		kept++;
	}
	memmove(scopes->at, scopes->at + scopes->length - kept, kept * sizeof(JvmScope));
	scopes->length = kept;
}

/* For the instruction at `address`, which has no mark. `inside` is in the one that is meant. */
static gboolean infer(const ScopeSource *source, const GArray *marks, guint64 address,
		      guint64 inside, JvmScopes *scopes)
{
	guint index = jvm_marks_search(marks, inside + 1);
	const JvmMark *before = index ? &g_array_index(marks, JvmMark, index - 1) : NULL;
	const JvmMark *after = index < marks->len ? &g_array_index(marks, JvmMark, index) : NULL;
	JvmScopes earlier;

	if (!read_scopes(source, before, &earlier) || !read_scopes(source, after, scopes))
		return FALSE;
	if (after && (is_of_plain_instructions(&earlier) || is_of_plain_instructions(scopes)))
		return TRUE;
	if (before && before->address == address)
		return read_scopes(source, before, scopes);

	JvmFlow flow = jvm_flow(source->memory, source->nmethod, marks, address);

	if (flow.loop_poll)
		return read_scopes(source, flow.loop_poll, scopes);
	if (!flow.next)
		earlier.length = 0;
	if (!read_scopes(source, flow.next ?: before, scopes))
		return FALSE;
	keep_shared(scopes, &earlier);
	return TRUE;
}

gboolean jvm_scopes_find(const JvmLayout *layout, const Memory *memory, const JvmNmethod *nmethod,
			 guint64 address, JvmPosition position, JvmScopes *scopes)
{
	g_autoptr(GArray) marks = jvm_nmethod_marks(layout, memory, nmethod);
	ScopeSource source = {layout, memory, nmethod};

	if (!marks)
		return FALSE;

	const JvmMark *call = position == AT_INSTRUCTION ? NULL : jvm_marks_at(marks, address + 1);

	/* The wrapper of a native method has no marks. */
	if (call || !marks->len)
		return read_scopes(&source, call, scopes);
	return position != AT_JAVA_CALL &&
	       infer(&source, marks, address + (position == AT_CALL), address, scopes);
}
