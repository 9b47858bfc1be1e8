/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * Finds the runtime of a process that userspace has not described: one that has only just started,
 * or one of more workers than the process table holds. The first process of a program that is
 * described shows where that program's runtime is in the loader's list of files, which gives its
 * bias in any other. Userspace checks that the process did map that file.
 */
#pragma once

#include "bpf/scratch.h"

#define MAX_LOADED_FILES 64
#define NOT_FOUND (~0ULL)

/* The start of the loader's struct link_map, which is the same in every C library. */
struct loaded_file {
	__u64 bias, name, dynamic, next;
};

static __always_inline __u64 program_key(const struct mm_struct *mm)
{
	struct inode *program = BPF_CORE_READ(mm, exe_file, f_inode);

	return (__u64)program + (BPF_CORE_READ(program, i_ino) << 16) +
	       BPF_CORE_READ(program, i_generation);
}

static __always_inline const struct mm_struct *current_memory(void)
{
	return BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm);
}

/* Finds a file by its bias and gives the linked address of its dynamic section, or the reverse. */
WALK_FUNCTION __u64 find_loaded_file(__u64 loader_slot, __u64 wanted, __u32 is_bias)
{
	struct loaded_file file;

	if (!WALK_HAS_ANY || bpf_probe_read_user(&file.next, 8, (const void *)loader_slot) ||
	    bpf_probe_read_user(&file.next, 8, (const void *)(file.next + 8)))
		return NOT_FOUND;
#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < MAX_LOADED_FILES; i++) {
		if (bpf_probe_read_user(&file, sizeof(file), (const void *)file.next))
			break;
		if (wanted == (is_bias ? file.bias : file.dynamic - file.bias))
			return file.dynamic - wanted;
	}
	return NOT_FOUND;
}

/* Gives the walk its program's runtime, if that is known and loaded. Returns whether it did. */
WALK_FUNCTION int known_program_apply(__u32 slot)
{
	struct walk *walk = walk_of(slot);

	if (!WALK_HAS_ANY || !walk)
		return 0;

	const struct mm_struct *mm = current_memory();
	__u64 key = program_key(mm), bias = 0;
	const struct known_program *known = bpf_map_lookup_elem(&known_programs, &key);

	if (!known || known->dynamic == NOT_FOUND)
		return 0;
	if (known->runtime.bias)
		bias = find_loaded_file(BPF_CORE_READ(mm, start_code) + known->loader_slot,
					known->dynamic, 0);
	if (bias == NOT_FOUND)
		return 0;
	bpf_probe_read_kernel(walk->runtimes, sizeof(known->runtime), &known->runtime);
	walk->runtimes[0].bias = bias;
	walk->runtimes[1].kind = RUNTIME_NONE;
	walk->flags = walk->runtimes[0].flags;
	return 1;
}

/* Remembers the walk's first runtime for its program. */
WALK_FUNCTION int known_program_learn(__u32 slot, __u64 loader_slot)
{
	struct scratch *scratch = scratch_of(slot);

	if (!WALK_HAS_ANY || !scratch)
		return 0;

	const struct runtime_entry *runtime = scratch->walk.runtimes;
	const struct mm_struct *mm = current_memory();
	__u64 key = program_key(mm);
	const struct known_program *known = bpf_map_lookup_elem(&known_programs, &key);
	/* It borrows the stack's window, which is not in use yet. */
	struct known_program *fresh = (struct known_program *)scratch->window;

	_Static_assert(sizeof(*fresh) <= sizeof(scratch->window), "it fits");
	if ((known && known->runtime.object == runtime->object) || (runtime->bias && !loader_slot))
		return 0;
	fresh->loader_slot = loader_slot - BPF_CORE_READ(mm, start_code);
	fresh->dynamic = runtime->bias ? find_loaded_file(loader_slot, runtime->bias, 1) : 0;
	bpf_probe_read_kernel(&fresh->runtime, sizeof(*runtime), runtime);
	bpf_map_update_elem(&known_programs, &key, fresh, BPF_ANY);
	return 0;
}
