#include "elf/go/program.h"

#include "elf/go/scheduler.h"

#define BUILD_INFO_HEADER 32
#define BUILD_INFO_FLAGS 15
#define BUILD_INFO_INLINE 2 /* from Go 1.18 the version follows the header */

static guint32 read_minor(const Image *image, Cursor info)
{
	Cursor header = cursor_slice(&info, BUILD_INFO_HEADER), text;

	cursor_slice(&header, BUILD_INFO_FLAGS);
	if (cursor_u8(&header) & BUILD_INFO_INLINE) {
		text = cursor_slice(&info, cursor_u8(&info));
	} else {
		Cursor string = image_at(image, cursor_u64(&header));

		text = image_at(image, cursor_u64(&string));
		text = cursor_slice(&text, cursor_u64(&string));
	}

	g_autofree char *version = g_strndup((const char *)text.at, MIN(cursor_left(&text), 64));
	const char *number = version ? strstr(version, "go1.") : NULL;

	return number ? g_ascii_strtoull(number + strlen("go1."), NULL, 10) : 0;
}

/* The function starts by loading g: from %fs:OFFSET, or by way of an offset in a register. */
static TlsSymbol decode_g(const Image *image, guint64 address)
{
	Cursor code = image_at(image, address);
	guint32 start = cursor_uint(&code, 3);

	if (start == 0x8b4864) { /* mov %fs:OFFSET,%rax */
		cursor_slice(&code, 2);
		return (TlsSymbol){0, (gint32)cursor_u32(&code), TLS_FIXED};
	}

	gint32 operand = (gint32)cursor_u32(&code);

	if (start == 0xc1c748) /* mov $OFFSET,%rcx */
		return (TlsSymbol){0, operand, TLS_FIXED};
	if (start == 0x0d8b48) /* mov SLOT(%rip),%rcx */
		return (TlsSymbol){address + 7 + operand, 0, TLS_OFFSET_SLOT};
	return (TlsSymbol){0};
}

gboolean go_program_read(const Image *image, GoProgram *program)
{
	Elf_Scn *info = image_section_named(image, ".go.buildinfo");
	g_autoptr(GoTable) table = info ? go_table_new(image) : NULL;
	GoFunction function;

	if (!table)
		return FALSE;
	*program = (GoProgram){.minor = read_minor(image, image_section_bytes(image, info))};
	for (guint32 i = 0; i < go_table_count(table); i++) {
		if (!go_table_get(table, i, &function) ||
		    !(g_str_has_prefix(function.name, "runtime") ||
		      g_str_has_prefix(function.name, "os/signal.")))
			continue;
		go_scheduler_note(&program->scheduler, image, &function);
		/* The linker leaves it out of a program that never sets a label. */
		program->has_labels |=
			g_str_equal(function.name, "runtime/pprof.runtime_setProfLabel");
		if (image->machine == EM_X86_64 && g_str_equal(function.name, "runtime.stackcheck"))
			program->g = decode_g(image, function.span.start);
	}
	program->scheduler.reasons = go_find_wait_reasons(image);
	return TRUE;
}
