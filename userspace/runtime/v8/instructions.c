#include "runtime/v8/instructions.h"

#include "base/machine.h"

#if HOST_MACHINE == EM_AARCH64
#include "bpf/arch.h"

#define PROLOGUE_INSTRUCTIONS 4

gboolean v8_starts_with_frame(Cursor code)
{
	for (guint i = 0; i < PROLOGUE_INSTRUCTIONS; i++)
		if ((cursor_u32(&code) & 0xfe407fff) == 0xa8007bfd) /* stp x29, x30, [sp, ...] */
			return TRUE;
	return FALSE;
}

gboolean v8_ends_in_branch(const GByteArray *code, guint32 end, guint32 *target)
{
	if (end % 4 || end < 4)
		return FALSE;

	Cursor cursor = cursor_of(code->data, code->len);

	cursor_seek(&cursor, end - 4);

	guint32 word = cursor_u32(&cursor);

	*target = end - 4 + arm64_branch_distance(word);
	return arm64_is_branch(word);
}
#else
#define BRANCH_SIZE 6 /* of jcc rel32 */

/* Its first instruction pushes the frame pointer, or is Liftoff's, before the call that does. */
gboolean v8_starts_with_frame(Cursor code)
{
	guint32 start = cursor_u32(&code);

	return (guint8)start == 0x55 || (guint16)start == 0xbc41 || (start & 0xffffff) == 0xe43345;
}

gboolean v8_ends_in_branch(const GByteArray *code, guint32 end, guint32 *target)
{
	if (end < BRANCH_SIZE)
		return FALSE;

	Cursor cursor = cursor_of(code->data + end - BRANCH_SIZE, BRANCH_SIZE);
	guint16 opcode = cursor_u16(&cursor);

	*target = end + cursor_u32(&cursor);
	return (opcode & 0xf0ff) == 0x800f;
}
#endif
