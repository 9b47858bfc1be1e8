#include "runtime/ruby/machine_code.h"
#include "unwind/x86_decode.h"

static X86Instruction decode_at(const RubyFunction *function, gsize at)
{
	return x86_decode(cursor_of(function->code + at, function->size - at));
}

/* The end of the first instruction that is `opcode` and then `size` bytes, its `operand`; or 0. */
static guint64 find_instruction(const RubyFunction *function, const char *opcode, guint size,
				gint32 *operand)
{
	gsize length = strlen(opcode);

	*operand = 0;
	for (gsize at = 0; at + length + size <= function->size;
	     at += decode_at(function, at).length)
		if (!memcmp(function->code + at, opcode, length)) {
			memcpy(operand, function->code + at + length, size);
			return function->address + at + length + size;
		}
	return 0;
}

static guint32 find_operand(const RubyFunction *function, const char *opcode, guint size)
{
	gint32 operand;

	find_instruction(function, opcode, size, &operand);
	return operand;
}

/* The address in an operand that is relative to %rip, or 0. */
static guint64 find_variable(const RubyFunction *function, const char *opcode)
{
	gint32 distance;
	guint64 end = find_instruction(function, opcode, 4, &distance);

	return end + distance;
}

static RubyFlow flow_of(X86Operation operation)
{
	if (operation >= X86_JUMP)
		return operation == X86_JUMP ? FLOW_JUMPS : FLOW_ENDS;
	if (operation == X86_CALL || operation == X86_BRANCH)
		return operation == X86_CALL ? FLOW_CALLS : FLOW_BRANCHES;
	return operation == X86_NOP || operation == X86_ENDBR || operation == X86_PUSH
		       ? FLOW_MAY_START
		       : FLOW_GOES_ON;
}

static RubyInstruction decode(const RubyFunction *function, gsize at)
{
	X86Instruction instruction = decode_at(function, at);
	gsize end = at + instruction.length;

	return (RubyInstruction){flow_of(instruction.operation), end, end + instruction.number};
}

/* lea N(%rip),%rdi, padded, is how a call of __tls_get_addr() starts. */
static guint64 find_tls_slot(const RubyFunction *function)
{
	return find_variable(function, "\x66\x48\x8d\x3d");
}

static guint64 find_ids(const RubyFunction *function)
{
	return find_variable(function, "\x48\x8b\x3d"); /* mov N(%rip),%rdi */
}

static void find_collector(const RubyFunction *function, struct ruby_layout *walker)
{
	walker->heap_flags = find_operand(function, "\x0f\xb6\x40", 1); /* movzbl N(%rax),%eax */
	if (walker->heap_flags && find_operand(function, "\xc0\xe8", 1) == 5) /* shr $5,%al */
		walker->vm_heap = find_operand(function, "\x48\x8b\x80", 4);  /* mov N(%rax),%rax */
}

static guint32 find_shapes(const RubyFunction *function)
{
	return find_operand(function, "\x48\x03\x82", 4); /* add N(%rdx),%rax */
}

const RubyCpu ruby_x86_64 = {decode, find_tls_slot, find_ids, find_collector, find_shapes};
