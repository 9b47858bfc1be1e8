#include "worker/returns.h"

#include "elf/plt.h"
#include "unwind/x86_decode.h"

#define MAX_FUNCTIONS 32
#define MAX_FUNCTION_BYTES (64U << 10)

typedef struct {
	Binary *binary;
	Span functions[MAX_FUNCTIONS];
	guint count;
	GArray *returns;
} FunctionWalk;

/* A stub leads to the file's own function of that name. */
static gboolean pass_stub(const Image *image, guint64 *address)
{
	PltTarget target;
	GElf_Sym symbol;

	if (!plt_may_hold(image, *address))
		return TRUE;
	if (!plt_target(image, *address, &target) || !target.name ||
	    !symbols_find_export(image, target.name, &symbol) ||
	    GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
		return FALSE;
	*address = symbol.st_value;
	return TRUE;
}

/* Makes sure that the function which holds an address is among those to read. */
static gboolean reach(FunctionWalk *search, guint64 address)
{
	const Image *image = search->binary->image;
	const Segment *segment = pass_stub(image, &address) ? image_segment(image, address) : NULL;
	Span function;

	for (guint i = 0; segment && i < search->count; i++)
		if (span_has(search->functions[i], address))
			return TRUE;
	if (!segment || search->count == MAX_FUNCTIONS ||
	    !unwind_table_function(binary_unwind(search->binary), segment_offset(segment, address),
				   &function.start, &function.end) ||
	    span_size(function) > MAX_FUNCTION_BYTES)
		return FALSE;
	search->functions[search->count++] = function;
	return TRUE;
}

static gboolean read_function(FunctionWalk *search, Span function)
{
	const Image *image = search->binary->image;
	const Segment *segment = image_segment(image, function.start);
	Cursor rest = image_at(image, function.start);
	Cursor code = cursor_slice(&rest, span_size(function));

	for (guint64 address = function.start; segment && cursor_left(&code);) {
		X86Instruction instruction = x86_decode(code);
		X86Operation operation = instruction.operation;

		if (operation == X86_RETURN)
			g_array_append_vals(search->returns,
					    &(guint64){segment_offset(segment, address)}, 1);
		address += instruction.length;
		if (operation == X86_INVALID || operation == X86_JUMP_GOT ||
		    operation == X86_JUMP_COMPUTED || !cursor_bytes(&code, instruction.length))
			return FALSE;
		if ((operation == X86_JUMP || operation == X86_BRANCH) &&
		    !span_has(function, address + instruction.number) &&
		    !reach(search, address + instruction.number))
			return FALSE;
	}
	return segment && !code.failed;
}

GArray *returns_of(Binary *binary, guint64 offset)
{
	FunctionWalk search = {binary, .returns = g_array_new(FALSE, FALSE, sizeof(guint64))};
	guint64 address;
	gboolean is_certain = binary->image->machine == EM_X86_64 &&
			      image_address(binary->image, offset, &address) &&
			      reach(&search, address);

	for (guint i = 0; is_certain && i < search.count; i++)
		is_certain = read_function(&search, search.functions[i]);
	return is_certain ? search.returns : g_array_set_size(search.returns, 0);
}
