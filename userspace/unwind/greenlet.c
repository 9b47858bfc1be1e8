#include "unwind/greenlet.h"

#include "unwind/signature.h"

/* The module is far smaller, so a larger file needs no search. */
#define FILE_CODE_MAX (2U << 20)
#define ROOTS_MAX 32
/* A PLT entry may have an endbr64 and a prefix before its jump. */
#define STUB_HEAD_MAX 5

/* How their names start. Those of C++, from release 2.0 on, are exported. */
static const char *const root_names[] = {
	"_ZN8greenlet12UserGreenlet15inner_bootstrapE",
	"_ZN8greenlet8Greenlet13g_switchstackE",
	"g_initialstub",
	"g_switchstack",
	"slp_switch",
};

/* slp_switch adds one register to the stack pointer, and then to the frame pointer. */
static const Signature stack_moves[] = {
	{EM_X86_64, 6, 1, "\x48\x01\xc4\x48\x01\xc5", "\x04\0\x38\x04\0\x38"},
	{EM_AARCH64, 8, 0, "\xff\x63\x20\x8b\xbd\x03\0\x8b", "\0\0\x1f\0\0\0\x1f\0"},
};

static const Signature through_slot = {EM_X86_64, 6, 0, "\xff\x05\0\0\0\0",
				       "\0\x30\xff\xff\xff\xff"};
static const Signature direct_call = {EM_X86_64, 5, 0, "\xe8\0\0\0\0", "\0\xff\xff\xff\xff"};

typedef struct {
	Elf *elf;
	Elf_Data *data;
	guint32 names;
} SymbolList;

static SymbolList list_of_type(const Image *image, guint32 type)
{
	Elf_Scn *section = image_section_of_type(image, type);
	GElf_Shdr header;

	if (!section || !gelf_getshdr(section, &header))
		return (SymbolList){0};
	return (SymbolList){image->elf, elf_getdata(section, NULL), header.sh_link};
}

/* NULL past the list's end. */
static const char *list_get(const SymbolList *list, guint32 index, GElf_Sym *symbol)
{
	if (!gelf_getsym(list->data, (int)index, symbol))
		return NULL;
	return elf_strptr(list->elf, list->names, symbol->st_name) ?: "";
}

static gboolean is_greenlet(const SymbolList *exports)
{
	const char *name;
	GElf_Sym symbol;

	for (guint32 i = 0; (name = list_get(exports, i, &symbol)); i++)
		if (symbol.st_shndx != SHN_UNDEF &&
		    (g_str_equal(name, "PyInit__greenlet") || g_str_equal(name, "PyInit_greenlet")))
			return TRUE;
	return FALSE;
}

static void add_root(GArray *roots, guint64 address)
{
	if (roots->len < ROOTS_MAX)
		g_array_append_val(roots, address);
}

static void add_named(GArray *roots, const SymbolList *list)
{
	const char *name;
	GElf_Sym symbol;

	for (guint32 i = 0; (name = list_get(list, i, &symbol)); i++)
		for (guint j = 0; j < G_N_ELEMENTS(root_names); j++)
			if (symbol.st_shndx != SHN_UNDEF && g_str_has_prefix(name, root_names[j]))
				add_root(roots, symbol.st_value);
}

/* The GOT's word for the function that runs a greenlet's code, and is used for nothing else. */
static guint64 find_call_slot(const Image *image, const SymbolList *imports)
{
	GElf_Shdr header;
	GElf_Rela relocation;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
			continue;
		Elf_Data *data = elf_getdata(section, NULL);

		for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
			const char *name =
				list_get(imports, GELF_R_SYM(relocation.r_info), &symbol);

			if (!g_strcmp0(name, "PyObject_Call") ||
			    !g_strcmp0(name, "PyEval_CallObjectWithKeywords"))
				return relocation.r_offset;
		}
	}
	return 0;
}

/* The next instruction of a kind whose last four bytes refer to a place in `targets`. */
static guint64 find_reference(const Image *image, const Signature *kind, Span code, Span targets)
{
	for (; (code.start = signature_find(kind, image, code)) < code.end; code.start++) {
		guint64 next = code.start + kind->length;
		Cursor operand = image_at(image, next - 4);

		if (span_has(targets, next + (gint32)cursor_u32(&operand)))
			break;
	}
	return code.start;
}

/* Before release 2.0, a stripped module names none of its functions. */
static void add_caller(GArray *roots, const Image *image, Span code, guint64 slot)
{
	guint64 use = find_reference(image, &through_slot, code, (Span){slot, slot + 1});
	Cursor instruction = image_at(image, use);

	if (use < code.end && cursor_u16(&instruction) == 0x25ff) /* a PLT entry's jump */
		use = find_reference(image, &direct_call, code,
				     (Span){use - STUB_HEAD_MAX, use + 1});
	if (use < code.end)
		add_root(roots, use);
}

/* They put the interpreter's state right only after the stack has been switched. */
static void add_switchers(GArray *roots, const Image *image, Span code, Span slp_switch)
{
	Span start = {slp_switch.start, MIN(slp_switch.start + 1, slp_switch.end)};

	for (; (code.start = find_reference(image, &direct_call, code, start)) < code.end;
	     code.start++)
		add_root(roots, code.start);
}

GArray *greenlet_find_roots(const Image *image, FunctionAt *function_at, void *context)
{
	GArray *spans = g_array_new(FALSE, FALSE, sizeof(Span));
	g_autoptr(GArray) roots = g_array_new(FALSE, FALSE, sizeof(guint64));
	Span code = {0};

	for (guint i = 0; i < image->segment_count; i++)
		if (image->segments[i].executable)
			code = image->segments[i].span;
	if (!image->elf || span_size(code) > FILE_CODE_MAX)
		return spans;

	SymbolList dynamic = list_of_type(image, SHT_DYNSYM);

	if (!is_greenlet(&dynamic))
		return spans;

	SymbolList all = list_of_type(image, SHT_SYMTAB);

	add_named(roots, &dynamic);
	add_named(roots, &all);
	add_caller(roots, image, code, find_call_slot(image, &dynamic));
	for (guint i = 0; i < G_N_ELEMENTS(stack_moves); i++) {
		guint64 move = signature_find(&stack_moves[i], image, code);

		if (move == code.end)
			continue;
		add_root(roots, move);
		add_switchers(roots, image, code, function_at(context, move));
	}
	for (guint i = 0; i < roots->len; i++) {
		Span function = function_at(context, g_array_index(roots, guint64, i));

		g_array_append_val(spans, function);
	}
	return spans;
}
