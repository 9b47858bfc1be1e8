/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What method_probe.bpf.c shares with userspace. */
#pragma once

#include <linux/types.h>

/* Where one argument of a USDT probe is. */
struct probe_argument {
	__s32 word;   /* the register's place in struct pt_regs, or -1 for none */
	__u32 size;   /* in bytes */
	__s64 addend; /* to the register's value */
	__u64 is_address;
};

/* The arguments of HotSpot's compiled__method__load. */
enum {
	METHOD_CLASS,
	METHOD_CLASS_LENGTH,
	METHOD_NAME,
	METHOD_NAME_LENGTH,
	METHOD_SIGNATURE,
	METHOD_SIGNATURE_LENGTH,
	METHOD_CODE,
	METHOD_CODE_SIZE,
	METHOD_ARGUMENTS
};

#define METHOD_CLASS_MAX 510
#define METHOD_NAME_MAX 254

/* The first three fields are those of every RECORD_JIT. */
struct method_record {
	__u8 type;
	__u32 pid;
	__u64 time;
	__u64 start;
	__u32 size;
	__u16 class_length, name_length;
	char class_name[METHOD_CLASS_MAX], name[METHOD_NAME_MAX];
};
