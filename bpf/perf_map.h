/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * Reads the length of a process's perf map at the instant of a sample. The map is found among the
 * process's descriptors, by its name, and then checked anew at each sample.
 */
#pragma once

#include "bpf/scratch.h"

#define FMODE_WRITE 2
#define PERF_MAP_SEARCHES 512
#define DESCRIPTORS_PER_LOOP 32
#define DESCRIPTORS_PER_SEARCH (DESCRIPTORS_PER_LOOP * DESCRIPTORS_PER_LOOP)
#define FREE_DESCRIPTORS 32
#define REST_PER_DESCRIPTOR 1000000ULL
/* Most JITs start their map within this time, and their first samples need its length. */
#define RESTLESS_AGE 1000000000ULL
#define MAX_REST_FOR_AGE 1000000000ULL

/* The suffix keeps these apart from other headers' views of the same structs. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct kuid___map {
	__u32 val;
};

struct inode___map {
	unsigned long i_ino;
	long long i_size;
	struct kuid___map i_uid;
};

struct qstr___map {
	__u32 len;
	const unsigned char *name;
};

struct dentry___map {
	struct qstr___map d_name;
};

struct path___map {
	struct dentry___map *dentry;
};

struct file___map {
	unsigned int f_mode;
	struct path___map f_path;
	struct inode___map *f_inode;
};

struct fdtable___map {
	unsigned int max_fds;
	struct file___map **fd;
};

struct files_struct___map {
	struct fdtable___map *fdt;
};

struct cred___map {
	struct kuid___map fsuid;
};

struct task_struct___map {
	struct files_struct___map *files;
	const struct cred___map *cred;
};
#pragma clang attribute pop

/* Only a guess at where to look, so CPUs may race for one and processes may share it. */
struct perf_map_search {
	__u32 pid, exec_pages;
	__u32 descriptor; /* where the map was, or where to go on */
	__u32 is_found;
	__u64 began, rest_until;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PERF_MAP_SEARCHES);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct perf_map_search));
} map_searches SEC(".maps");

static __always_inline __u32 perf_map_inner_pid(void)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	const char *numbers = (const char *)&pid->numbers[0];
	const struct upid *innermost =
		(const struct upid *)(numbers + BPF_CORE_READ(pid, level) * sizeof(struct upid));

	return BPF_CORE_READ(innermost, nr);
}

#define PID_DIGITS 7

/* The number that `count` digits at a kernel address spell, or 0. */
WALK_FUNCTION __u32 perf_map_number(__u64 address, __u64 count)
{
	__u64 digits = 0;
	__u32 number = 0;

	PIN(count);
	if (count > PID_DIGITS || bpf_probe_read_kernel(&digits, count, (const void *)address))
		return 0;
	for (__u32 i = 0; i < PID_DIGITS && digits; i++, digits >>= 8)
		number = number * 10 + (__u8)digits - '0';
	return number;
}

/* "perf-PID.map" and "jit-PID.dump" have this much besides the pid. */
#define NAME_FIXED 9
#define FIVE_LETTERS(a, b, c, d, e) ((a) | (b) << 8 | (c) << 16 | (d) << 24 | (__u64)(e) << 32)

/* Puts the file's version in the sample if it is this process's map or jitdump. */
WALK_FUNCTION int perf_map_try(__u32 slot, __u64 pointer, __u32 descriptor)
{
	struct file___map *file = (struct file___map *)pointer;
	struct dentry___map *dentry = BPF_CORE_READ(file, f_path.dentry);
	__u32 digits = BPF_CORE_READ(dentry, d_name.len) - NAME_FIXED;
	__u64 head = 0, tail = 0;

	if (digits - 1 >= PID_DIGITS || !(BPF_CORE_READ(file, f_mode) & FMODE_WRITE))
		return 0;

	__u64 name = (__u64)BPF_CORE_READ(dentry, d_name.name);

	bpf_probe_read_kernel(&head, 5, (const void *)name);
	bpf_probe_read_kernel(&tail, 5, (const void *)(name + digits + NAME_FIXED - 5));

	__u64 is_dump = (__u32)head == FIVE_LETTERS('j', 'i', 't', '-', 0) &&
			tail == FIVE_LETTERS('.', 'd', 'u', 'm', 'p');

	if (!is_dump && (head != FIVE_LETTERS('p', 'e', 'r', 'f', '-') ||
			 tail >> 8 != FIVE_LETTERS('.', 'm', 'a', 'p', 0)))
		return 0;

	struct task_struct___map *task = (struct task_struct___map *)bpf_get_current_task();
	struct inode___map *inode = BPF_CORE_READ(file, f_inode);
	struct scratch *scratch = scratch_of(slot);
	__u32 owner = BPF_CORE_READ(inode, i_uid.val), pid = perf_map_inner_pid();

	/* A process may have opened its map before it gave up root. */
	if (!scratch || perf_map_number(name + 5 - is_dump, digits) != pid ||
	    (owner && owner != BPF_CORE_READ(task, cred, fsuid.val)))
		return 0;
	scratch->record.perf_map =
		(struct perf_map_version){BPF_CORE_READ(inode, i_size), is_dump, descriptor,
					  BPF_CORE_READ(inode, i_ino), pid};
	return 1;
}

#define PERF_MAP_FOUND (1U << 31)

/* PERF_MAP_FOUND, or else 1 if the descriptor is open. */
WALK_FUNCTION __u32 perf_map_try_descriptor(__u32 slot, __u64 table, __u32 descriptor)
{
	__u64 file = 0;

	bpf_probe_read_kernel(&file, sizeof(file), (const __u64 *)table + descriptor);
	if (!file)
		return 0;
	return perf_map_try(slot, file, descriptor) ? PERF_MAP_FOUND : 1;
}

/* The sum of those results. */
WALK_FUNCTION __u32 perf_map_try_some(__u32 slot, __u64 table, __u32 first)
{
	__u32 sum = 0;

#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < DESCRIPTORS_PER_LOOP && sum < PERF_MAP_FOUND; i++)
		sum += perf_map_try_descriptor(slot, table, first + i);
	return sum;
}

/* A table's size is a multiple of the loop's. */
WALK_FUNCTION __u32 perf_map_try_many(__u32 slot, __u64 table, __u32 first, __u32 size)
{
	__u32 sum = 0;

#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < DESCRIPTORS_PER_SEARCH && sum < PERF_MAP_FOUND;
	     i += DESCRIPTORS_PER_LOOP)
		if (first + i < size)
			sum += perf_map_try_some(slot, table, first + i);
	return sum;
}

/* The longer a process has gone without a map, and the more files it has, the rarer the search. */
static __always_inline __u64 perf_map_rest(__u64 age, __u32 open)
{
	__u64 rest = age < RESTLESS_AGE		  ? 0
		     : age / 8 < MAX_REST_FOR_AGE ? age / 8
						  : MAX_REST_FOR_AGE;
	__u64 for_files =
		open > FREE_DESCRIPTORS ? (open - FREE_DESCRIPTORS) * REST_PER_DESCRIPTOR : 0;

	return rest + (for_files < age ? for_files : age);
}

WALK_FUNCTION int perf_map_find(__u32 slot)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return 0;

	const struct sample_record *record = &scratch->record;
	__u32 key = record->pid % PERF_MAP_SEARCHES;
	struct perf_map_search *saved = bpf_map_lookup_elem(&map_searches, &key);

	if (!saved)
		return 0;

	struct perf_map_search search = *saved;
	struct task_struct___map *task = (struct task_struct___map *)bpf_get_current_task();
	struct fdtable___map *descriptors = BPF_CORE_READ(task, files, fdt);
	__u64 table = (__u64)BPF_CORE_READ(descriptors, fd);
	__u32 size = BPF_CORE_READ(descriptors, max_fds), first = 0;

	if (search.pid == record->pid && search.is_found) {
		if (search.descriptor < size &&
		    perf_map_try_descriptor(slot, table, search.descriptor) == PERF_MAP_FOUND)
			return 1;
	} else if (search.pid == record->pid) {
		/* New code is a reason to look again at once. */
		if (record->time < search.rest_until &&
		    search.exec_pages == record->stamp.exec_pages)
			return 0;
		first = search.descriptor < size ? search.descriptor : 0;
	}

	__u32 open = perf_map_try_many(slot, table, first, size);

	__u64 began = search.pid == record->pid && !search.is_found ? search.began : record->time;

	search = (struct perf_map_search){record->pid,
					  record->stamp.exec_pages,
					  record->perf_map.descriptor,
					  open >= PERF_MAP_FOUND,
					  began,
					  0};
	if (!search.is_found) {
		search.descriptor = first + DESCRIPTORS_PER_SEARCH;
		search.rest_until = record->time + perf_map_rest(record->time - began, open);
	}
	*saved = search;
	return 0;
}

/* Runs after the walk. `entry` is NULL if userspace has not described the process yet. */
static __always_inline void perf_map_stamp(__u32 slot, const struct process_entry *entry, int stop)
{
	if (entry && entry->runtimes[0].flags & RUNTIME_NAMES_ALL_CODE && !entry->runtimes[1].kind)
		return;
	/* A miss may hide a JIT's first code: if that is writable, exec_pages does not show it. */
	if (!entry || WALK_IS_MISS(stop) || entry->perf_map.has_generated_code)
		perf_map_find(slot);
}
