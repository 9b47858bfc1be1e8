#include "base/stall_guard.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/resources.h"

/* A call that has slept for this long, with no progress, is left behind. */
#define STALL_TIME (20 * MILLISECOND)
/* With this many threads left behind, every call fails. */
#define MAX_STALLED 256
#define STACK_BYTES (256U << 10)

enum {
	CALL_RUNNING,
	CALL_DONE,
	CALL_LEFT,
};

/* Both the guard and the thread hold a reference. */
typedef struct {
	pthread_t thread;
	gint tid;
	int cpu;
	sem_t wanted, done;
	void (*call)(void *job); /* NULL ends the thread */
	void *job;
	GDestroyNotify discard;
	gint state;
} GuardThread;

struct StallGuard {
	GuardThread *idle;
	GHashTable *stalled; /* a pid to the thread that waits for it */
	guint64 stalls;
};

static void *serve_calls(void *data)
{
	GuardThread *self = data;

	resources_raise_priority();
	g_atomic_int_set(&self->tid, gettid());
	while (!TEMP_FAILURE_RETRY(sem_wait(&self->wanted)) && self->call) {
		self->call(self->job);
		if (!g_atomic_int_compare_and_exchange(&self->state, CALL_RUNNING, CALL_DONE)) {
			self->discard(self->job);
			g_atomic_int_set(&self->state, CALL_DONE);
			break;
		}
		sem_post(&self->done);
	}
	g_atomic_rc_box_release(self);
	return NULL;
}

static GuardThread *thread_new(void)
{
	GuardThread *thread = g_atomic_rc_box_new0(GuardThread);
	pthread_attr_t attributes;
	sigset_t all;

	thread->cpu = -1;
	sem_init(&thread->wanted, 0, 0);
	sem_init(&thread->done, 0, 0);
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_attr_setsigmask_np(&attributes, &all);

	int failure = pthread_create(&thread->thread, &attributes, serve_calls,
				     g_atomic_rc_box_acquire(thread));

	pthread_attr_destroy(&attributes);
	if (!failure)
		return thread;
	g_atomic_rc_box_release(thread);
	g_atomic_rc_box_release(thread);
	return NULL;
}

StallGuard *stall_guard_new(void)
{
	StallGuard *guard = g_new0(StallGuard, 1);

	guard->stalled = g_hash_table_new_full(NULL, NULL, NULL, g_atomic_rc_box_release);
	return guard;
}

void stall_guard_free(StallGuard *guard)
{
	if (!guard)
		return;
	if (guard->idle) {
		guard->idle->call = NULL;
		sem_post(&guard->idle->wanted);
		pthread_join(guard->idle->thread, NULL);
		g_atomic_rc_box_release(guard->idle);
	}
	g_hash_table_unref(guard->stalled);
	g_free(guard);
}

/* Waking the thread on another CPU would cost several times as much as the call. */
static void follow_caller(GuardThread *thread)
{
	int cpu = sched_getcpu();
	pid_t tid = g_atomic_int_get(&thread->tid);
	cpu_set_t only;

	if (cpu == thread->cpu || !tid)
		return;
	thread->cpu = cpu;
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	sched_setaffinity(tid, sizeof(only), &only);
}

static gint64 cpu_time_of(const GuardThread *thread)
{
	struct timespec used = {0};
	clockid_t clock;

	if (!pthread_getcpuclockid(thread->thread, &clock))
		clock_gettime(clock, &used);
	return used.tv_sec * SECOND + used.tv_nsec;
}

/* On a busy host it may only be waiting for the CPU. */
static gboolean is_runnable(GuardThread *thread)
{
	g_autofree char *path =
		g_strdup_printf("/proc/self/task/%d/stat", g_atomic_int_get(&thread->tid));
	g_autofree char *text = NULL;

	return !g_atomic_int_get(&thread->tid) ||
	       (g_file_get_contents(path, &text, NULL, NULL) && strstr(text, ") R "));
}

/* FALSE if the thread has been told that it is left behind. */
static gboolean await_call(GuardThread *thread)
{
	for (gint64 used = -1, before;;) {
		gint64 limit = g_get_monotonic_time() * MICROSECOND + STALL_TIME / 2;

		if (!TEMP_FAILURE_RETRY(
			    sem_clockwait(&thread->done, CLOCK_MONOTONIC,
					  &(struct timespec){limit / SECOND, limit % SECOND})))
			return TRUE;
		before = used;
		used = cpu_time_of(thread);
		if (used == before && !is_runnable(thread) &&
		    g_atomic_int_compare_and_exchange(&thread->state, CALL_RUNNING, CALL_LEFT))
			return FALSE;
	}
}

static gboolean has_returned(G_GNUC_UNUSED void *pid, void *thread, G_GNUC_UNUSED void *context)
{
	return g_atomic_int_get(&((GuardThread *)thread)->state) == CALL_DONE;
}

gboolean stall_guard_is_stalled(StallGuard *guard, pid_t pid)
{
	if (!guard || !g_hash_table_size(guard->stalled))
		return FALSE;
	g_hash_table_foreach_remove(guard->stalled, has_returned, NULL);
	return g_hash_table_size(guard->stalled) == MAX_STALLED ||
	       g_hash_table_contains(guard->stalled, GINT_TO_POINTER(pid));
}

gboolean stall_guard_run(StallGuard *guard, pid_t pid, void (*call)(void *job), void *job,
			 GDestroyNotify discard)
{
	if (!guard) {
		call(job);
		return TRUE;
	}
	if (stall_guard_is_stalled(guard, pid) || !(guard->idle = guard->idle ?: thread_new())) {
		discard(job);
		return FALSE;
	}

	GuardThread *thread = guard->idle;

	follow_caller(thread);
	thread->call = call;
	thread->job = job;
	thread->discard = discard;
	g_atomic_int_set(&thread->state, CALL_RUNNING);
	sem_post(&thread->wanted);
	if (await_call(thread))
		return TRUE;
	pthread_detach(thread->thread);
	g_hash_table_insert(guard->stalled, GINT_TO_POINTER(pid), g_steal_pointer(&guard->idle));
	guard->stalls++;
	return FALSE;
}

typedef struct {
	pid_t tid;
	guint count;
	gssize result;
	struct iovec buffer;
	struct iovec ranges[]; /* followed by the buffer */
} MemoryRead;

static void read_memory(void *job)
{
	MemoryRead *read = job;

	read->result = process_vm_readv(read->tid, &read->buffer, 1, read->ranges, read->count, 0);
}

gsize stall_guard_read(StallGuard *guard, pid_t pid, pid_t tid, const struct iovec *ranges,
		       guint count, void *buffer)
{
	gsize size = 0;

	for (guint i = 0; i < count; i++)
		size += ranges[i].iov_len;

	MemoryRead *read = g_malloc(sizeof(*read) + count * sizeof(*ranges) + size);

	*read = (MemoryRead){tid, count, 0, {read->ranges + count, size}};
	memcpy(read->ranges, ranges, count * sizeof(*ranges));
	if (!stall_guard_run(guard, pid, read_memory, read, g_free))
		return 0;
	size = MAX(read->result, 0);
	if (size)
		memcpy(buffer, read->buffer.iov_base, size);
	g_free(read);
	return size;
}

guint64 stall_guard_stalls(const StallGuard *guard)
{
	return guard->stalls;
}
