#include "runtime/thread_names.h"

#include "base/clock.h"
#include "process/procfs.h"

#define MAX_THREADS 16384
#define FIRST_INTERVAL (20 * MILLISECOND)
/* A first read can fail only because other threads are starting, which changes their list. */
#define QUICK_TRIES 3
#define MAX_INTERVAL (4 * SECOND)
/* After so long without a sample, its id may be another thread's. */
#define MAX_IDLE (60 * SECOND)

typedef struct {
	char kernel_name[KERNEL_NAME_MAX + 1];
	char *name; /* a GRefString, or NULL */
	guint32 inner_tid, quick_tries;
	gboolean tells_kernel; /* it has been seen to set the kernel's name */
	guint64 last_sample, next_read, interval;
} KnownThread;

struct ThreadNames {
	pid_t pid;
	GHashTable *threads; /* made at the first read */
	guint64 swept;
};

static void known_free(void *data)
{
	KnownThread *thread = data;

	g_clear_pointer(&thread->name, g_ref_string_release);
	g_free(thread);
}

ThreadNames *thread_names_new(pid_t pid)
{
	return g_memdup2(&(ThreadNames){.pid = pid}, sizeof(ThreadNames));
}

void thread_names_free(ThreadNames *names)
{
	if (names)
		g_clear_pointer(&names->threads, g_hash_table_unref);
	g_free(names);
}

gboolean thread_name_fits(const char *name, const char *kernel_name)
{
	const char *gap = strstr(kernel_name, "..");
	/* A JVM spells what lies above U+FFFF its own way, which starts with this byte. */
	const char *own = strchr(kernel_name, 0xed);

	if (own)
		return !strncmp(name, kernel_name, (gap ? MIN(gap, own) : own) - kernel_name);
	if (strlen(kernel_name) < KERNEL_NAME_MAX)
		return g_str_equal(name, kernel_name);
	return g_str_has_prefix(name, kernel_name) ||
	       (gap && !strncmp(name, kernel_name, gap - kernel_name) &&
		g_str_has_suffix(name, gap + 2));
}

static char *read_task(const ThreadNames *names, guint32 tid, const char *file)
{
	g_autofree char *path = g_strdup_printf("task/%u/%s", tid, file);

	return procfs_read(names->pid, path);
}

/* One that has ended is taken to have been in our namespace, which a reader can only refute. */
static guint32 find_inner_tid(const ThreadNames *names, guint32 tid)
{
	g_autofree char *status = read_task(names, tid, "status");
	char *line = status ? strstr(status, "\nNSpid:\t") : NULL;

	if (!line)
		return tid;
	line[1 + strcspn(line + 1, "\n")] = '\0';
	return g_ascii_strtoull(strrchr(line, '\t'), NULL, 10);
}

/* A runtime that renames a thread tells the kernel too, and then the name is not the sample's. */
static gboolean was_renamed(const ThreadNames *names, KnownThread *thread,
			    const RuntimeSample *sample, const char *name)
{
	gboolean fits = thread_name_fits(name, sample->thread);

	thread->tells_kernel |= fits;
	if (thread->tells_kernel)
		return !fits;

	g_autofree char *now = read_task(names, sample->tid, "comm");

	if (now && *now)
		now[strlen(now) - 1] = '\0';
	return now && !g_str_equal(now, sample->thread);
}

static void refresh(const ThreadNames *names, KnownThread *thread, const RuntimeSample *sample,
		    ThreadNameReader read, void *context)
{
	thread->inner_tid = thread->inner_tid ?: find_inner_tid(names, sample->tid);

	g_autofree char *name = read(context, sample, thread->inner_tid);

	if (name && *name && g_strcmp0(name, thread->name) != 0 &&
	    !was_renamed(names, thread, sample, name)) {
		g_clear_pointer(&thread->name, g_ref_string_release);
		thread->name = g_ref_string_new(name);
		thread->interval = 0;
	}
	if (!thread->name && thread->quick_tries < QUICK_TRIES) {
		thread->quick_tries++;
		return;
	}
	thread->interval = CLAMP(2 * thread->interval, FIRST_INTERVAL, MAX_INTERVAL);
	thread->next_read = sample->time + thread->interval;
}

static gboolean is_idle(G_GNUC_UNUSED void *tid, void *thread, void *now)
{
	return ((const KnownThread *)thread)->last_sample + MAX_IDLE < *(const guint64 *)now;
}

static KnownThread *add_thread(ThreadNames *names, guint32 tid, guint64 now)
{
	KnownThread *thread = g_new0(KnownThread, 1);

	names->threads = names->threads ?: g_hash_table_new_full(NULL, NULL, NULL, known_free);
	if (now > names->swept + MAX_IDLE) {
		g_hash_table_foreach_remove(names->threads, is_idle, &now);
		names->swept = now;
	}
	if (g_hash_table_size(names->threads) == MAX_THREADS)
		g_hash_table_remove_all(names->threads);
	g_hash_table_insert(names->threads, GUINT_TO_POINTER(tid), thread);
	return thread;
}

void thread_names_apply(ThreadNames *names, const RuntimeSample *sample, ThreadNameReader read,
			void *context, RuntimeStack *stack)
{
	if (!names || !sample->thread)
		return;

	KnownThread *thread =
		names->threads ? g_hash_table_lookup(names->threads, GUINT_TO_POINTER(sample->tid))
			       : NULL;

	if (!thread || is_idle(NULL, thread, (void *)&sample->time) ||
	    !g_str_equal(thread->kernel_name, sample->thread)) {
		if (!read)
			return;

		gboolean tells_kernel = thread && thread->tells_kernel;

		thread = add_thread(names, sample->tid, sample->time);
		thread->tells_kernel = tells_kernel;
		g_strlcpy(thread->kernel_name, sample->thread, sizeof(thread->kernel_name));
	}
	thread->last_sample = MAX(thread->last_sample, sample->time);
	if (read && sample->time >= thread->next_read)
		refresh(names, thread, sample, read, context);
	if (thread->name && !stack->thread)
		stack->thread = g_ref_string_acquire(thread->name);
}
