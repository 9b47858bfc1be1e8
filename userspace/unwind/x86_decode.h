/* Decodes x86-64 instructions as far as their length and their effect on the stack. */
#pragma once

#include "base/cursor.h"

/* DWARF's numbers. */
enum {
	X86_RAX,
	X86_RDX,
	X86_RCX,
	X86_RBX,
	X86_RSI,
	X86_RDI,
	X86_RBP,
	X86_RSP,
	X86_R8,
	X86_REGISTERS = 16,
	X86_RIP = 16,
	X86_NO_REGISTER,
};

#define X86_PRESERVED (1U << X86_RBX | 1U << X86_RBP | 0xfU << 12)

typedef enum __attribute__((packed)) {
	X86_OTHER,
	X86_INVALID,
	X86_NOP,
	X86_ENDBR,
	X86_SYSCALL,
	X86_PUSH,  /* `reg`, which is X86_RIP for a word of the GOT */
	X86_POP,   /* `reg` */
	X86_SET,   /* `reg` = `base` + `number` */
	X86_STORE, /* `reg` at `base` + `number` */
	X86_LOAD,
	X86_LEAVE,
	/* `number` is the distance from the next instruction, or 0 for an indirect call. */
	X86_CALL,
	X86_BRANCH,
	/* None of these goes on to the next instruction. */
	X86_JUMP,
	X86_JUMP_GOT,
	X86_JUMP_COMPUTED,
	X86_RETURN,
	X86_TRAP,
} X86Operation;

typedef struct {
	X86Operation operation;
	guint8 length; /* at least 1 */
	guint8 reg, base;
	guint8 condition; /* of a branch, as encoded */
	/* A bit per register. Of those that are not named as operands, only rbx is reported. */
	guint16 written;
	gint32 number;
} X86Instruction;

X86Instruction x86_decode(Cursor code);
