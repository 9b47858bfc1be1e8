/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Builds one sample of the current task and sends it. Every kind of event comes through here. */
#pragma once

#include "bpf/kernel_chain.h"
#include "bpf/known_programs.h"
#include "bpf/perf_map.h"
#include "bpf/stack_rest.h"
#include "bpf/user_stack.h"

/* Set by userspace before the load. */
const volatile __u32 source_id;
const volatile __u64 ring_size;

/* A probe's program can be preempted by itself. */
#define TALLY(count) __sync_fetch_and_add(&(count), 1)

static __always_inline struct tally *own_tally(void)
{
	__u32 key = source_id;

	return bpf_map_lookup_elem(&tallies, &key);
}

static __always_inline int is_entry_of(const struct process_entry *entry,
				       const struct sample_record *record)
{
	return entry->stamp.start_time == record->stamp.start_time &&
	       entry->stamp.exec_id == record->stamp.exec_id;
}

static __always_inline const struct process_entry *find_process(const struct sample_record *record)
{
	const struct process_entry *entry = bpf_map_lookup_elem(&processes, &record->pid);

	return entry && is_entry_of(entry, record) ? entry : NULL;
}

/* `ids` is the task's process id << 32 | its thread id. */
static __always_inline void describe_task(struct sample_record *record, struct task_struct *task,
					  __u64 ids, __u64 cgroup_id)
{
	__u64 now = bpf_ktime_get_ns(), tai = has_tai ? bpf_ktime_get_tai_ns() : 0;
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	__u32 flags = BPF_CORE_READ(task, flags);

	*record = (struct sample_record){
		.type = RECORD_SAMPLE,
		.source = source_id,
		.pid = ids >> 32,
		.tid = ids,
		.cpu = bpf_get_smp_processor_id(),
		.is_kernel_thread = !!(flags & PF_KTHREAD),
		.time = now,
		.tai = tai,
		.cgroup = task_cgroups(task, cgroup_id),
		.stamp = {BPF_CORE_READ(leader, start_time), BPF_CORE_READ(task, self_exec_id), 0},
	};
	BPF_CORE_READ_INTO(&record->process, leader, comm);
	BPF_CORE_READ_INTO(&record->thread, task, comm);
	/* Inside exec, the saved registers are the old program's and the memory may be the new. */
	if (!mm || flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING) ||
	    BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		record->stop = WALK_NO_USER_STACK;
	else if (!record->pid)
		record->stop = WALK_OTHER_NAMESPACE;
	else
		record->stamp.exec_pages = BPF_CORE_READ(mm, exec_vm);
}

/* Fills in whose sample this is, and its weight. Non-zero if that process is excluded. */
WALK_FUNCTION int sample_identify(__u32 slot, __u64 weight, __u32 thinning)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return 1;

	struct sample_record *record = &scratch->record;
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();

	describe_task(record, task, task_own_ids(task), bpf_get_current_cgroup_id());
	record->weight = weight << thinning % 64;
	record->thinning = thinning;
	scratch->began = record->time;

	const struct process_entry *entry = find_process(record);

	const __u64 *name = (const __u64 *)record->process;

	return entry && entry->excluded && entry->cgroup == record->cgroup &&
	       entry->name[0] == name[0] && entry->name[1] == name[1];
}

/* The parent's entry, if the current task still runs its program. */
static __always_inline const struct process_entry *find_parent(const struct sample_record *record)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct task_struct *parent = BPF_CORE_READ(task, real_parent, group_leader);
	__u32 pid = task_id(parent);

	if ((__u32)BPF_CORE_READ(parent, self_exec_id) != record->stamp.exec_id)
		return NULL;
	return bpf_map_lookup_elem(&processes, &pid);
}

/* Gives the walk an entry's runtimes, if the first has all of `flags`. Returns whether it did. */
static __always_inline int take_runtimes(struct scratch *scratch, const struct process_entry *entry,
					 __u32 flags)
{
	struct walk *walk = &scratch->walk;

	if (!entry || !entry->runtimes[0].kind || (entry->runtimes[0].flags & flags) != flags)
		return 0;
	bpf_probe_read_kernel(walk->runtimes, sizeof(walk->runtimes), entry->runtimes);
	for (__u32 i = 0; i < PROCESS_RUNTIMES; i++)
		walk->flags |= walk->runtimes[i].flags;
	scratch->loader_slot = entry->loader_slot;
	return 1;
}

/* More words than this from the side walk show that the runtime has started. */
#define EMPTY_SIDE_WORDS 2

/* Gives the walk its process's runtimes, and emits the frames that they keep off the stack. */
WALK_FUNCTION int start_runtimes(__u32 slot)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return 0;

	const struct process_entry *entry = bpf_map_lookup_elem(&processes, &scratch->record.pid);
	struct walk *walk = &scratch->walk;

	walk->in_hand = walk->flags = 0;
	walk->runtimes[0].kind = RUNTIME_NONE;
	if (entry && entry->stamp.start_time && !is_entry_of(entry, &scratch->record))
		entry = NULL;

	int is_described = take_runtimes(scratch, entry, 0);

	if (WALK_HAS_ANY && !is_described && !known_program_apply(slot) && !entry)
		is_described =
			take_runtimes(scratch, find_parent(&scratch->record), RUNTIME_RELOCATABLE);
	runtimes_call(slot, walk, RUNTIME_WALKS_SIDE);
	scratch->record.side_words = scratch->length - scratch->record.kernel_words;
	if (WALK_HAS_ANY && is_described && walk->runtimes[0].flags & RUNTIME_RELOCATABLE &&
	    scratch->record.side_words > EMPTY_SIDE_WORDS)
		known_program_learn(slot, scratch->loader_slot);
	return 0;
}

static __always_inline void start_walk(struct scratch *scratch, __u32 slot)
{
	start_runtimes(slot);
	scratch->window_start = NO_WINDOW;
	scratch->mapping.pages = 0;
	scratch->chunk_key.object = OBJECT_FRAME_POINTER;
	scratch->saw_generated = 0;
	scratch->walk.unreadable = 0;
}

WALK_FUNCTION int sample_walk(__u32 slot)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return WALK_NO_USER_STACK;

	struct sample_record *record = &scratch->record;
	const struct process_entry *entry = find_process(record);
	int stop = load_leaf(slot, 0);

	if (stop == WALK_32_BIT)
		record->user_words = !walk_emit(&scratch->walk, scratch->walk.frame.pc);
	if (stop != WALK_GOING)
		return stop;
	start_walk(scratch, slot);
	/* The labels of a process that has moved are read from /proc, and it may move on. */
	if (entry && entry->cgroup != record->cgroup)
		walk_notice(&scratch->walk, record->time >> 20);
	if (entry && !entry->excluded &&
	    (entry->stamp.exec_pages == record->stamp.exec_pages ||
	     scratch->walk.flags & RUNTIME_UNPROTECTS_CODE)) {
		record->generation = entry->generation;
		stop = walk_all_frames(slot);
	} else {
		stop = WALK_NO_PROCESS;
	}
	if (WALK_IS_MISS(stop))
		runtimes_call(slot, &scratch->walk, RUNTIME_NOTES_REST);
	record->user_words = scratch->length - record->kernel_words - record->side_words;
	perf_map_stamp(slot, entry, stop);
	return stop;
}

/* A process's reports keep userspace awake for this long, so its first samples need not. */
#define YOUTH 32000000
/* Finishing this many walks costs userspace about as much as waking does. */
#define MISSES_WORTH_A_WAKE 8

/*
 * Userspace must hurry to open the files of a process that may soon be gone, and to find its
 * runtime. But for one more new process like those of the last second, it has all that already,
 * unless the process has a perf map of its own.
 */
static __always_inline __u64 stranger_key(const struct sample_record *record)
{
	__u64 key = record->cgroup + record->stamp.exec_pages + program_key(current_memory());

	if (record->perf_map.inode || record->time - record->stamp.start_time > YOUTH)
		key += record->pid;
	return key;
}

/* Runtimes' steps read its memory, and with a link register so does the step from a leaf. */
static __always_inline int needs_live_process(const struct scratch *scratch)
{
	const struct walk *walk = &scratch->walk;

	return scratch->record.stop == WALK_NO_MAPPING ||
	       scratch->mapping.object == OBJECT_USERSPACE ||
	       walk->flags & (RUNTIME_CLAIMS_GENERATED | RUNTIME_NAMES_ALL_CODE) ||
	       (REGISTER_LR >= 0 && walk->frame.exact);
}

/* A walk that needs only a file's rules and the copy can wait, until such misses add up. */
static __always_inline void count_miss(struct scratch *scratch)
{
	__u64 drained = bpf_ringbuf_query(&ring, BPF_RB_CONS_POS);

	if (drained != scratch->drained)
		scratch->misses = 0;
	scratch->drained = drained;
	scratch->wake |= ++scratch->misses == MISSES_WORTH_A_WAKE;
}

WALK_FUNCTION int sample_notice_miss(__u32 slot)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return 0;

	const struct sample_record *record = &scratch->record;
	__u64 second = (record->time >> 30) * 0x1000193;

	if (record->stop == WALK_NO_PROCESS)
		scratch_notice(scratch, stranger_key(record) + second);
	else if (needs_live_process(scratch))
		walk_notice(&scratch->walk, (scratch->walk.frame.pc >> CHUNK_SHIFT) + second);
	else if (record->stop == WALK_NO_RULES)
		count_miss(scratch);
	return 0;
}

/* As the ring fills, copies get shorter, so that every sample still fits. */
static __always_inline __u32 copy_limit(__u64 waiting)
{
	if (waiting < ring_size / 2)
		return COPY_PAGES;
	return waiting < ring_size / 4 * 3 ? COPY_PAGES / 8 : 0;
}

#define MAX_THINNING 10

/*
 * Counts a sample as taken, and returns its `thinning`, or -1 if it is to be left out. Through the
 * ring's last quarter ever fewer are kept, at random, and each weighs as much as all it stands for.
 */
WALK_FUNCTION int sample_admit(__u32 may_thin)
{
	struct tally *tally = own_tally();
	__u64 waiting = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA), quarter = ring_size / 4;

	if (!tally)
		return -1;
	TALLY(tally->taken);
	if (!may_thin || waiting < 3 * quarter)
		return 0;

	__u64 thinning = 1 + (waiting - 3 * quarter) * MAX_THINNING / quarter;

	if (!(bpf_get_prandom_u32() & ((1ULL << thinning % 32) - 1)))
		return thinning;
	TALLY(tally->thinned);
	return -1;
}

/* Starts an admitted sample in `slot`, with its kernel stack. NULL if there is to be none. */
static __always_inline struct scratch *sample_begin(void *context, __u32 slot, __u64 weight,
						    __u32 thinning)
{
	struct scratch *scratch = scratch_of(slot);
	struct tally *tally = own_tally();

	if (!scratch || !tally)
		return NULL;
	if (sample_identify(slot, weight, thinning)) {
		TALLY(tally->excluded);
		return NULL;
	}

	long bytes = bpf_get_stack(context, scratch->words, MAX_KERNEL_FRAMES * sizeof(__u64), 0);

	scratch->record.kernel_words = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
	return scratch;
}

/* Adds the user stack to a sample that was begun, and sends it. 0 if the ring was full. */
static __always_inline int sample_send(struct scratch *scratch, __u32 slot)
{
	struct tally *tally = own_tally();
	__u64 waiting = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);

	if (!tally)
		return 0;
	scratch->slot = slot;
	scratch->length = scratch->record.kernel_words;
	/* A whole sample can wait for userspace's next tick. */
	scratch->wake = waiting > ring_size / 8;
	if (scratch->record.stop == WALK_GOING)
		scratch->record.stop = sample_walk(slot);
	if (WALK_IS_MISS(scratch->record.stop)) {
		sample_notice_miss(slot);
		if (copy_rest(slot, copy_limit(waiting)))
			TALLY(tally->shortened);
	}

	__u64 size = sizeof(scratch->record) + scratch->length * sizeof(__u64);

	PIN(size);
	if (size > sizeof(scratch->record) + sizeof(scratch->words) ||
	    bpf_ringbuf_output(&ring, &scratch->record, size,
			       scratch->wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP)) {
		TALLY(tally->ring_full);
		return 0;
	}
	tally->nanoseconds += bpf_ktime_get_ns() - scratch->began;
	return 1;
}
