#include "unwind/x86_decode.h"

/*
 * What follows each opcode, sixteen to a line. `m` is a ModRM operand. `b`, `w`, `z` and `v` are
 * immediates of 1 byte, of 2, of the operand's size up to 4, and of its full size; in capitals they
 * follow a ModRM operand. `a` is an address, `g` depends on ModRM, and `!` is not understood.
 */
static const char forms[2][257] = {
	"mmmmbz!!mmmmbz!!"
	"mmmmbz!!mmmmbz!!"
	"mmmmbz!!mmmmbz!!"
	"mmmmbz!!mmmmbz!!"
	"!!!!!!!!!!!!!!!!"
	"................"
	"!!!m!!!!zZbB...."
	"bbbbbbbbbbbbbbbb"
	"BZ!Bmmmmmmmmmmmm"
	"..........!....."
	"aaaa....bz......"
	"bbbbbbbbvvvvvvvv"
	"BBw.!!BZ!.!!.b!!"
	"mmmm!!!.mmmmmmmm"
	"bbbbbbbbzz!b...."
	"!!!!..gg......mm",

	"mmmm!.!!..!.!m.B"
	"mmmmmmmmmmmmmmmm"
	"!!!!!!!!mmmmmmmm"
	"....!!!.!!!!!!!!"
	"mmmmmmmmmmmmmmmm"
	"mmmmmmmmmmmmmmmm"
	"mmmmmmmmmmmmmmmm"
	"BBBBmmm.mmmmmmmm"
	"zzzzzzzzzzzzzzzz"
	"mmmmmmmmmmmmmmmm"
	"!!.mBmmm!!!mBmmm"
	"mmmmmmmmmmBmmmmm"
	"mmBmBBBm........"
	"mmmmmmmmmmmmmmmm"
	"mmmmmmmmmmmmmmmm"
	"mmmmmmmmmmmmmmmm",
};

/*
 * Which general register each opcode writes: that of ModRM's `r`eg field, of its r/`m` field, or
 * `b`oth, or the one in the `o`pcode. Capitals mark byte registers. Groups are refined below.
 */
static const char destinations[2][257] = {
	"MmRr....MmRr...."
	"MmRr....MmRr...."
	"MmRr....MmRr...."
	"MmRr............"
	"................"
	"........oooooooo"
	"...r.....r.r...."
	"................"
	"Mm.m..BbMmRrmr.m"
	".ooooooo........"
	"................"
	"OOOOOOOOoooooooo"
	"Mm....Mm........"
	"MmMm............"
	"................"
	"......Mm......Mm",

	"m.rr............"
	"................"
	"............rr.."
	"................"
	"rrrrrrrrrrrrrrrr"
	"r..............."
	"................"
	"..............m."
	"................"
	"MMMMMMMMMMMMMMMM"
	"....mm.....mmm.r"
	"Mmrmrrrrr.mmrrrr"
	"Bb...r.moooooooo"
	".......r........"
	"................"
	"................",
};

#define REX_B 1
#define REX_X 2
#define REX_R 4
#define REX_W 8

/* An instruction's fields. Registers have the CPU's own numbers here. */
typedef struct {
	guint8 map, opcode, rex;
	guint8 repeat; /* the prefix F2 or F3 */
	gboolean is_short, is_short_address, is_vector;
	guint8 mod, reg, rm, third;
	guint8 base; /* of a memory operand that has no index; as DWARF numbers it */
	gint32 displacement, immediate;
} Fields;

static guint8 dwarf_number(guint8 reg)
{
	static const guint8 low[] = {X86_RAX, X86_RCX, X86_RDX, X86_RBX,
				     X86_RSP, X86_RBP, X86_RSI, X86_RDI};

	return reg < 8 ? low[reg] : reg;
}

/* Returns the byte after them. */
static guint8 read_prefixes(Cursor *code, Fields *fields)
{
	for (;;) {
		guint8 byte = cursor_u8(code);

		if ((byte & 0xf0) == 0x40) {
			fields->rex = byte;
			continue;
		}
		if (byte == 0x66)
			fields->is_short = TRUE;
		else if (byte == 0x67)
			fields->is_short_address = TRUE;
		else if (byte == 0xf2 || byte == 0xf3)
			fields->repeat = byte;
		else if (byte != 0xf0 && (byte & 0xfe) != 0x64 && (byte & 0xe7) != 0x26)
			return byte;
		fields->rex = 0;
	}
}

/* VEX and EVEX, which hold most of their fields inverted. */
static void read_vector_prefix(Cursor *code, guint8 kind, Fields *fields)
{
	guint8 first = cursor_u8(code), second = kind == 0xc5 ? first : cursor_u8(code);

	if (kind == 0x62)
		cursor_bytes(code, 1);
	fields->is_vector = TRUE;
	fields->map = kind == 0xc5 ? 1 : first & (kind == 0xc4 ? 0x1f : 7);
	fields->rex = (first ^ 0xff) >> 5 & (kind == 0xc5 ? REX_R : 7);
	fields->third = (second ^ 0xff) >> 3 & 15;
	fields->repeat = (guint8[]){0, 0, 0xf3, 0xf2}[second & 3];
	/* Map 4 is APX, whose forms of the ordinary instructions are not followed. */
	if (fields->map == 0 || fields->map == 4 || fields->map > 6)
		cursor_fail(code);
}

static void read_opcode(Cursor *code, Fields *fields)
{
	guint8 byte = read_prefixes(code, fields);

	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) {
		read_vector_prefix(code, byte, fields);
		byte = cursor_u8(code);
	} else if (byte == 0x0f) {
		byte = cursor_u8(code);
		fields->map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
		if (fields->map > 1)
			byte = cursor_u8(code);
	}
	fields->opcode = byte;
}

static gint32 read_signed(Cursor *code, guint size)
{
	guint64 value = cursor_uint(code, size);

	return size == 1 ? (gint8)value : (gint32)value;
}

static void read_modrm(Cursor *code, Fields *fields)
{
	guint8 byte = cursor_u8(code), base = byte & 7;
	guint8 extension = fields->rex & REX_B ? 8 : 0;
	gboolean is_plain = !fields->is_short_address;

	fields->mod = byte >> 6;
	fields->reg = (byte >> 3 & 7) | (fields->rex & REX_R ? 8 : 0);
	fields->rm = base | extension;
	if (fields->mod == 3)
		return;
	if (base == 4) {
		guint8 sib = cursor_u8(code);

		base = sib & 7;
		is_plain = is_plain && (sib >> 3 & 7) == 4 && !(fields->rex & REX_X);
	}
	gboolean has_base = fields->mod != 0 || base != 5;

	fields->displacement = read_signed(code, fields->mod == 2 || !has_base ? 4 : fields->mod);
	if (is_plain && has_base)
		fields->base = dwarf_number(base | extension);
	else if (!has_base && (byte & 7) == 5)
		fields->base = X86_RIP;
}

static void read_operands(Cursor *code, Fields *fields)
{
	int form = fields->map < 2 ? forms[fields->map][fields->opcode]
				   : (fields->map == 3 ? 'B' : 'm');
	guint size = fields->is_short && !(fields->rex & REX_W) ? 2 : 4;

	if (form == 'm' || form == 'g' || g_ascii_isupper(form))
		read_modrm(code, fields);
	if (form == 'g') /* only `test` has an immediate */
		form = (fields->reg & 7) > 1 ? 'm' : fields->opcode & 1 ? 'z' : 'b';
	if (form == 'b' || form == 'B')
		fields->immediate = read_signed(code, 1);
	else if (form == 'z' || form == 'Z' || form == 'v')
		fields->immediate =
			read_signed(code, form == 'v' && fields->rex & REX_W ? 8 : size);
	else if (form == 'w' || form == 'a')
		fields->immediate = read_signed(code, form == 'w'		 ? 2
						      : fields->is_short_address ? 4
										 : 8);
	else if (form == '!')
		cursor_fail(code);
}

/* As in `destinations`, and `t` for VEX's third register or `T` for that and reg. */
static int destination_of(const Fields *fields)
{
	guint group = fields->reg & 7;

	switch (fields->map << 8 | fields->opcode) {
	case 0x80 ... 0x83:
		return group == 7 ? '.' : destinations[0][fields->opcode];
	case 0xf6 ... 0xf7:
		return group == 2 || group == 3 ? destinations[0][fields->opcode] : '.';
	case 0xff:
		return group < 2 ? 'm' : '.';
	case 0x11e: /* rdssp */
	case 0x1ae: /* rdfsbase */
		return fields->repeat == 0xf3 && group < 2 ? 'm' : '.';
	case 0x140 ... 0x14f: /* under VEX, these and the next work on mask registers */
	case 0x190 ... 0x19f:
		if (fields->is_vector)
			return fields->opcode == 0x93 ? 'r' : '.';
		break;
	case 0x178 ... 0x179:
		return fields->is_vector && fields->repeat ? 'r' : '.';
	case 0x17e:
		return fields->repeat ? '.' : 'm';
	case 0x1ba:
		return group == 4 ? '.' : 'm';
	case 0x2f0 ... 0x2f2:
	case 0x2f5:
	case 0x2f7:
	case 0x3f0:
		return fields->opcode == 0xf1 && !fields->repeat ? '.' : 'r';
	case 0x2f3:
		return 't';
	case 0x2f6:
		return fields->is_vector ? 'T' : 'r';
	case 0x314 ... 0x317:
		return 'm';
	default:
		break;
	}
	return fields->map < 2 ? destinations[fields->map][fields->opcode] : '.';
}

static guint8 opcode_register(const Fields *fields)
{
	return (fields->opcode & 7) | (fields->rex & REX_B ? 8 : 0);
}

static guint16 written_by(const Fields *fields)
{
	int destination = destination_of(fields);

	if (destination == '.')
		return fields->map == 1 && fields->opcode == 0xa2 ? 1U << X86_RBX : 0; /* cpuid */
	if (destination == 't' || destination == 'T')
		return 1U << dwarf_number(fields->third) | (destination == 'T')
								   << dwarf_number(fields->reg);
	/* Without REX, byte registers 4 to 7 are the second bytes of 0 to 3. */
	guint8 mask = g_ascii_isupper(destination) && !fields->rex ? 3 : 15;
	guint16 written = 0;

	destination |= 0x20;
	if (destination == 'o')
		return 1U << dwarf_number(opcode_register(fields) & mask);
	if (destination != 'm')
		written |= 1U << dwarf_number(fields->reg & mask);
	if (destination != 'r' && fields->mod == 3)
		written |= 1U << dwarf_number(fields->rm & mask);
	return written;
}

/* Moves and sums of whole registers. */
static X86Operation classify_move(const Fields *fields, X86Instruction *instruction)
{
	guint8 reg = dwarf_number(fields->reg), rm = dwarf_number(fields->rm);
	guint group = fields->reg & 7;

	if (!(fields->rex & REX_W))
		return X86_OTHER;
	if (fields->opcode == 0x81 || fields->opcode == 0x83) {
		if (fields->mod != 3 || (group != 0 && group != 5) ||
		    fields->immediate == G_MININT32)
			return X86_OTHER;
		instruction->reg = instruction->base = rm;
		instruction->number = group == 0 ? fields->immediate : -fields->immediate;
		return X86_SET;
	}
	if (fields->mod == 3) {
		instruction->reg = fields->opcode == 0x89 ? rm : reg;
		instruction->base = fields->opcode == 0x89 ? reg : rm;
		return X86_SET;
	}
	if (fields->base >= X86_REGISTERS)
		return X86_OTHER;
	instruction->reg = reg;
	instruction->base = fields->base;
	instruction->number = fields->displacement;
	return fields->opcode == 0x8d ? X86_SET : fields->opcode == 0x89 ? X86_STORE : X86_LOAD;
}

static X86Operation classify_indirect(const Fields *fields, X86Instruction *instruction)
{
	switch (fields->reg & 7) {
	case 0:
	case 1:
		return X86_OTHER;
	case 2:
		return X86_CALL;
	case 4:
		return fields->base == X86_RIP ? X86_JUMP_GOT : X86_JUMP_COMPUTED;
	case 6:
		if (fields->base == X86_RIP)
			instruction->reg = X86_RIP;
		return X86_PUSH;
	default:
		return X86_INVALID;
	}
}

static X86Operation classify(const Fields *fields, X86Instruction *instruction)
{
	switch (fields->map << 8 | fields->opcode) {
	case 0x50 ... 0x5f:
		instruction->reg = dwarf_number(opcode_register(fields));
		return fields->opcode < 0x58 ? X86_PUSH : X86_POP;
	case 0x68:
	case 0x6a:
	case 0x9c:
		return X86_PUSH;
	case 0x8f: /* or else AMD's XOP prefix */
		return fields->reg & 7 ? X86_INVALID : X86_POP;
	case 0x9d:
		return X86_POP;
	case 0x81:
	case 0x83:
	case 0x89:
	case 0x8b:
	case 0x8d:
		return classify_move(fields, instruction);
	case 0x90:
		return fields->rex & REX_B || fields->repeat ? X86_OTHER : X86_NOP;
	case 0x11f:
		return X86_NOP;
	case 0x11e:
		return fields->repeat && fields->reg == 7 && fields->rm == 2 ? X86_ENDBR
									     : X86_OTHER;
	case 0x105:
		return X86_SYSCALL;
	case 0xc9:
		return X86_LEAVE;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x180 ... 0x18f:
		instruction->condition = fields->opcode & 15;
		instruction->number = fields->immediate;
		return X86_BRANCH;
	case 0xe8:
	case 0xe9:
	case 0xeb:
		instruction->number = fields->immediate;
		if (fields->opcode != 0xe8)
			return X86_JUMP;
		/* A call of the next instruction only pushes that instruction's address. */
		return fields->immediate == 0 ? X86_PUSH : X86_CALL;
	case 0xff:
		return classify_indirect(fields, instruction);
	case 0xc2:
	case 0xc3:
		return X86_RETURN;
	case 0xcc:
	case 0xf4:
	case 0x10b:
	case 0x1b9:
	case 0x1ff:
		return X86_TRAP;
	default:
		return X86_OTHER;
	}
}

X86Instruction x86_decode(Cursor code)
{
	const X86Instruction invalid = {.operation = X86_INVALID, .length = 1};
	X86Instruction instruction = {.reg = X86_NO_REGISTER};
	Fields fields = {.base = X86_NO_REGISTER};

	code = cursor_slice(&code, MIN(cursor_left(&code), 15));
	read_opcode(&code, &fields);
	read_operands(&code, &fields);
	if (code.failed)
		return invalid;
	instruction.length = cursor_offset(&code);
	instruction.written = written_by(&fields);
	instruction.operation = fields.is_vector ? X86_OTHER : classify(&fields, &instruction);
	if ((instruction.operation == X86_PUSH || instruction.operation == X86_POP) &&
	    fields.is_short)
		return invalid;
	return instruction;
}
