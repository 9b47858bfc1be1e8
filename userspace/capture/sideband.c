#include "capture/sideband.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/order.h"
#include "capture/cpus.h"

#define ALL_RINGS_BYTES (1U << 20)
#define LEAST_RING_BYTES (64U << 10)
#define LARGEST_RECORD (PATH_MAX + 128)

typedef struct {
	Fd fd;
	struct perf_event_mmap_page *page;
	gsize mapped;
	guint64 last_time;
} Ring;

typedef struct {
	ProcessEvent event;
	char path[];
} QueuedEvent;

struct Sideband {
	int epoll;
	guint64 token;
	gsize ring_bytes;
	gboolean is_crowded;
	const Family *family; /* may be NULL */
	GHashTable *by_cpu;
	GPtrArray *rings;
	GArray *events;
	GPtrArray *queue;
	guint8 joined[LARGEST_RECORD]; /* a record that wraps around its ring's end */
};

static const struct perf_event_attr dummy = {
	.type = PERF_TYPE_SOFTWARE,
	.config = PERF_COUNT_SW_DUMMY,
	.disabled = 1,
	.watermark = 1,
	.wakeup_watermark = 1,
	.sample_type = PERF_SAMPLE_TIME,
	.sample_id_all = 1,
};

static void ring_free(void *data)
{
	Ring *ring = data;

	if (ring->page != MAP_FAILED)
		munmap(ring->page, ring->mapped);
	fd_close(&ring->fd);
	g_free(ring);
}

/* A ring belongs to an idle event on this thread, so that it outlives the target's threads. */
static Ring *ring_for(Sideband *sideband, int cpu)
{
	Ring *ring = g_hash_table_lookup(sideband->by_cpu, GINT_TO_POINTER(cpu));
	struct epoll_event wanted = {EPOLLIN, {.u64 = sideband->token}};

	if (ring)
		return ring;
	ring = g_new0(Ring, 1);
	ring->fd = scope_open_one(dummy, 0, cpu, 0);
	ring->mapped = sysconf(_SC_PAGESIZE) + sideband->ring_bytes;
	ring->page = ring->fd < 0 ? MAP_FAILED
				  : mmap(NULL, ring->mapped, PROT_READ | PROT_WRITE, MAP_SHARED,
					 ring->fd, 0);
	if (ring->page == MAP_FAILED ||
	    epoll_ctl(sideband->epoll, EPOLL_CTL_ADD, ring->fd, &wanted)) {
		int failure = errno;

		ring_free(ring);
		errno = failure;
		return NULL;
	}
	g_hash_table_insert(sideband->by_cpu, GINT_TO_POINTER(cpu), ring);
	g_ptr_array_add(sideband->rings, ring);
	return ring;
}

static gboolean open_events(Sideband *sideband, Scope *scope, GError **error)
{
	struct perf_event_attr attr = dummy;

	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.ksymbol = 1;
	g_clear_pointer(&sideband->events, g_array_unref);
	sideband->events = scope_open(scope, attr, "process-tracking", error);
	if (!sideband->events)
		return FALSE;
	for (guint i = 0; i < sideband->events->len; i++) {
		const OpenEvent *event = &g_array_index(sideband->events, OpenEvent, i);
		const Ring *ring = ring_for(sideband, event->cpu);

		if (!ring || ioctl(event->fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
			return error_failed(
				error, "cannot make a ring for CPU %d: %s%s", event->cpu,
				g_strerror(errno),
				errno == EPERM ? ": add CAP_IPC_LOCK, or raise `ulimit -l`" : "");
	}
	scope_enable(sideband->events);
	return TRUE;
}

Sideband *sideband_new(Scope *scope, int epoll, guint64 token, GError **error)
{
	g_autoptr(Sideband) sideband = g_new0(Sideband, 1);
	g_autoptr(GArray) cpus = cpus_list("online");

	sideband->epoll = epoll;
	sideband->token = token;
	sideband->ring_bytes =
		MAX(ALL_RINGS_BYTES >> g_bit_nth_msf(cpus->len | 2, -1), LEAST_RING_BYTES);
	sideband->by_cpu = g_hash_table_new(NULL, NULL);
	sideband->rings = g_ptr_array_new_with_free_func(ring_free);
	sideband->queue = g_ptr_array_new_with_free_func(g_free);
	return open_events(sideband, scope, error) ? g_steal_pointer(&sideband) : NULL;
}

void sideband_free(Sideband *sideband)
{
	if (!sideband)
		return;
	g_clear_pointer(&sideband->events, g_array_unref);
	g_hash_table_unref(sideband->by_cpu);
	g_ptr_array_unref(sideband->rings);
	g_ptr_array_unref(sideband->queue);
	g_free(sideband);
}

void sideband_keep_to(Sideband *sideband, const Family *family)
{
	sideband->family = family;
}

static void enqueue(Sideband *sideband, ProcessEvent event)
{
	gsize size = event.path ? strlen(event.path) + 1 : 1;
	QueuedEvent *queued = g_malloc(sizeof(*queued) + size);

	queued->event = event;
	queued->event.path = memcpy(queued->path, event.path ?: "", size);
	g_ptr_array_add(sideband->queue, queued);
}

gboolean sideband_reopen(Sideband *sideband, Scope *scope, guint64 now, GError **error)
{
	enqueue(sideband, (ProcessEvent){.kind = PROCESS_EVENTS_LOST, .time = now});
	return open_events(sideband, scope, error);
}

static void parse_mapping(Cursor *body, ProcessEvent *event)
{
	event->kind = PROCESS_MAPPED;
	event->pid = (pid_t)cursor_u32(body);
	event->tid = (pid_t)cursor_u32(body);
	event->start = cursor_u64(body);
	event->end = event->start + cursor_u64(body);
	event->offset = cursor_u64(body);

	guint32 major = cursor_u32(body), minor = cursor_u32(body);

	event->device = makedev(major, minor);
	event->inode = cursor_u64(body);
	event->generation = cursor_u64(body);
	cursor_bytes(body, 8); /* protection and flags */
	event->path = cursor_string(body);
}

/* FALSE for a record of no interest. */
static gboolean parse(const struct perf_event_header *header, Cursor *body, ProcessEvent *event)
{
	switch (header->type) {
	case PERF_RECORD_MMAP2:
		parse_mapping(body, event);
		return TRUE;
	case PERF_RECORD_COMM:
		event->kind = PROCESS_EXECED;
		event->pid = event->tid = (pid_t)cursor_u32(body);
		return header->misc & PERF_RECORD_MISC_COMM_EXEC;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->kind = header->type == PERF_RECORD_FORK ? PROCESS_FORKED : PROCESS_EXITED;
		event->pid = (pid_t)cursor_u32(body);
		event->parent = (pid_t)cursor_u32(body);
		event->tid = (pid_t)cursor_u32(body);
		return TRUE;
	case PERF_RECORD_KSYMBOL:
		event->start = cursor_u64(body);
		event->end = event->start + cursor_u32(body);
		cursor_bytes(body, 2); /* its type */
		event->kind = cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER
				      ? KERNEL_CODE_UNLOADED
				      : KERNEL_CODE_LOADED;
		event->path = cursor_string(body);
		return TRUE;
	default:
		return FALSE;
	}
}

/* A fork is reported before the child is added to the family. */
static gboolean is_wanted(const Sideband *sideband, const ProcessEvent *event)
{
	return !sideband->family || event->kind == KERNEL_CODE_LOADED ||
	       event->kind == KERNEL_CODE_UNLOADED ||
	       family_has(sideband->family,
			  event->kind == PROCESS_FORKED ? event->parent : event->pid);
}

static void drain(Sideband *sideband, Ring *ring)
{
	const guint8 *data = (const guint8 *)ring->page + ring->page->data_offset;
	guint64 size = ring->page->data_size, tail = ring->page->data_tail;
	guint64 head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	/* The kernel reports a loss only with its next record, which may be long in coming. */
	gboolean lost = size - (head - tail) < LARGEST_RECORD;
	guint64 lost_from = G_MAXUINT64;

	sideband->is_crowded |= head - tail > size / 16;
	while (tail < head) {
		const guint8 *record = data + tail % size;
		const struct perf_event_header header = *(const struct perf_event_header *)record;
		gsize first = size - tail % size;
		ProcessEvent event = {0};

		tail += header.size;
		if (header.size > LARGEST_RECORD)
			continue;
		if (header.size > first) {
			memcpy(sideband->joined + first, data, header.size - first);
			record = memcpy(sideband->joined, record, first);
		}

		Cursor body = cursor_of(record + sizeof(header), header.size - sizeof(header));

		if (header.type == PERF_RECORD_LOST)
			lost_from = MIN(lost_from, ring->last_time);
		memcpy(&event.time, record + header.size - sizeof(event.time), sizeof(event.time));
		ring->last_time = event.time;
		if (parse(&header, &body, &event) && !body.failed && is_wanted(sideband, &event))
			enqueue(sideband, event);
	}
	__atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
	if (lost || lost_from != G_MAXUINT64)
		enqueue(sideband, (ProcessEvent){.kind = PROCESS_EVENTS_LOST,
						 .time = MIN(lost_from, ring->last_time)});
}

static int compare_times(const void *a, const void *b)
{
	guint64 left = (*(QueuedEvent *const *)a)->event.time,
		right = (*(QueuedEvent *const *)b)->event.time;

	return ORDER(left, right);
}

void sideband_read(Sideband *sideband, guint64 now,
		   void (*apply)(void *context, const ProcessEvent *event), void *context)
{
	GPtrArray *queue = sideband->queue;
	guint done = 0;

	for (guint i = 0; i < sideband->rings->len; i++)
		drain(sideband, sideband->rings->pdata[i]);
	if (!queue->len)
		return;
	g_ptr_array_sort(queue, compare_times);
	for (; done < queue->len && ((QueuedEvent *)queue->pdata[done])->event.time <= now; done++)
		apply(context, &((QueuedEvent *)queue->pdata[done])->event);
	g_ptr_array_remove_range(queue, 0, done);
}

gboolean sideband_has_news(const Sideband *sideband)
{
	for (guint i = 0; i < sideband->rings->len; i++) {
		const struct perf_event_mmap_page *page =
			((const Ring *)sideband->rings->pdata[i])->page;

		if (__atomic_load_n(&page->data_head, __ATOMIC_RELAXED) != page->data_tail)
			return TRUE;
	}
	return FALSE;
}

gboolean sideband_was_crowded(Sideband *sideband)
{
	gboolean was_crowded = sideband->is_crowded;

	sideband->is_crowded = FALSE;
	return was_crowded;
}

gsize sideband_bytes(const Sideband *sideband)
{
	return sideband->rings->len * sideband->ring_bytes;
}
