/*
 * store_day DIRECTORY START HOURS RECORDING...
 *
 * Fills a store with the history of a 16-core host that is never idle, sampled at 19 Hz, from Unix
 * second START. Each hour has 50,000 distinct stacks, of which half are in every hour and half in
 * no other. They are the recordings' own, and once those run out, two real stacks joined at a
 * function that they share. Prints its figures as JSON.
 */
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "format/format.h"
#include "profile/id_map.h"
#include "store/store.h"

#define CPUS 16
#define PERIOD (SECOND / 19)
#define WINDOW (10 * SECOND)
#define WINDOWS_AN_HOUR 360
#define STACKS_AN_HOUR 50000
#define SERVICES 40
#define THREADS_EACH 32
#define BOOT_TO_START (1000 * SECOND)

typedef struct {
	GRand *random;
	Profile *pool;
	GArray *real;	 /* the recordings' StackIds, shuffled */
	GPtrArray *uses; /* for each frame, a GArray of the real nodes that have it */
	guint next_real;
	IdMap drawn;
	StackId stacks[STACKS_AN_HOUR]; /* hottest first */
	LabelsId labels[SERVICES][THREADS_EACH];
	guint64 timers[CPUS];
	guint32 next_pid;
	gint64 start;
} Host;

static guint below(Host *host, guint limit)
{
	return g_rand_int_range(host->random, 0, (gint32)limit);
}

/* Zipf's law: rank n is drawn in proportion to 1/n. */
static guint skewed(Host *host, guint limit)
{
	return (guint)pow(limit + 1, g_rand_double(host->random)) - 1;
}

/* As the agent would have named it: without addresses. */
static StackId copy_stack(Host *host, Merge *merge, const Profile *recording, StackId id)
{
	if (!id)
		return 0;

	StackNode node = profile_stack(recording, id);
	Frame frame = *profile_frame(host->pool, merge_frame(merge, node.frame));

	frame.address = 0;
	return profile_add_call(host->pool, copy_stack(host, merge, recording, node.caller),
				profile_add_frame(host->pool, &frame));
}

static void load_recording(Host *host, const char *path)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Input) input = input_open(path, &error);
	g_autoptr(Profile) recording = input ? format_read_input(input, NULL, &error) : NULL;

	g_assert_no_error(error);

	g_autoptr(Merge) merge = merge_new(host->pool, recording, NULL);

	for (guint32 i = 0; i < profile_sample_count(recording); i++) {
		StackId stack =
			copy_stack(host, merge, recording, profile_sample(recording, i)->stack);

		if (!stack || id_map_has(&host->drawn, stack))
			continue;
		id_map_set(&host->drawn, stack, 0);
		g_array_insert_val(host->real, below(host, host->real->len + 1), stack);
	}
}

static void index_frames(Host *host)
{
	for (FrameId id = 0; id < profile_frame_count(host->pool); id++)
		g_ptr_array_add(host->uses, g_array_new(FALSE, FALSE, sizeof(StackId)));
	for (StackId id = 1; id < profile_stack_count(host->pool); id++)
		g_array_append_val(host->uses->pdata[profile_stack(host->pool, id).frame], id);
}

/* The leaf end of `stack`, at most `depth` frames of it, under another use of their caller. */
static StackId graft(Host *host, StackId stack, guint depth)
{
	StackNode node = profile_stack(host->pool, stack);

	if (depth && node.caller)
		return profile_add_call(host->pool, graft(host, node.caller, depth - 1),
					node.frame);

	const GArray *uses = host->uses->pdata[node.frame];

	return g_array_index(uses, StackId, below(host, uses->len));
}

static StackId new_stack(Host *host)
{
	if (host->next_real < host->real->len)
		return g_array_index(host->real, StackId, host->next_real++);
	for (guint tries = 0; tries < 100000; tries++) {
		StackId real = g_array_index(host->real, StackId, below(host, host->real->len));
		StackId stack = graft(host, real, 1 + below(host, 12));

		if (!id_map_has(&host->drawn, stack))
			return id_map_set(&host->drawn, stack, stack);
	}
	g_error("the recordings have too few stacks");
}

static void make_labels(Host *host)
{
	for (guint service = 0; service < SERVICES; service++) {
		g_autofree char *name = g_strdup_printf("service-%u", service);
		g_autofree char *id = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
		g_autofree char *pod = g_strdup_printf("%s-%.10s-%.5s", name, id, id + 10);
		g_autofree char *cgroup =
			g_strdup_printf("/kubepods.slice/cri-containerd-%s.scope", id);
		const char *pairs[] = {"service",      name,  LABEL_PROCESS, name,     "container",
				       name,	       "pod", pod,	     "cgroup", cgroup,
				       "container_id", id,    "namespace",   "shop",   "host",
				       "node-17",      NULL};
		LabelsId labels = 0;

		for (const char **pair = pairs; *pair; pair += 2)
			labels = profile_add_label(host->pool, labels, pair[0], pair[1]);
		for (guint n = 0; n < THREADS_EACH; n++) {
			g_autofree char *thread = g_strdup_printf("worker-%u", n);

			host->labels[service][n] =
				profile_add_label(host->pool, labels, LABEL_THREAD, thread);
		}
	}
}

/* A stack belongs to one service. The last service forks a process for every few samples. */
static Sample draw_sample(Host *host, guint rank)
{
	guint service = rank % SERVICES, thread = below(host, THREADS_EACH);
	Sample sample = {.stack = host->stacks[rank], .weight = PERIOD, .count = 1};

	sample.pid = 2000 + service * 100;
	if (service == SERVICES - 1) {
		sample.pid = host->next_pid += below(host, 3) ? 0 : 1 + below(host, 5);
		thread = 0;
	}
	sample.tid = sample.pid + thread;
	sample.labels = host->labels[service][thread];
	return sample;
}

static Profile *make_window(Host *host, guint number, guint *swept)
{
	Profile *window = profile_new(PROFILE_TIMED);
	g_autoptr(Merge) merge = merge_new(window, host->pool, NULL);
	guint64 end = BOOT_TO_START + (number + 1) * WINDOW;
	guint sweep_end = (number % WINDOWS_AN_HOUR + 1) * STACKS_AN_HOUR / WINDOWS_AN_HOUR;

	profile_set_span(window, (ProfileSpan){host->start + number * WINDOW, WINDOW});
	for (guint cpu = 0; host->timers[cpu] < end; cpu = (cpu + 1) % CPUS) {
		/* Some samples go through the hour's stacks in turn, so that none is missed. */
		gboolean sweeps = *swept < sweep_end && !below(host, 10);
		Sample sample = draw_sample(host, sweeps ? (*swept)++ * 7919 % STACKS_AN_HOUR
							 : skewed(host, STACKS_AN_HOUR));
		/* A timer interrupt is some microseconds late, and now and then far more. */
		double late =
			-log(1 - g_rand_double(host->random)) * (below(host, 100) ? 8e3 : 3e5);

		sample.cpu = cpu;
		sample.time = host->timers[cpu] + (guint64)late;
		sample.wall = host->start + (gint64)sample.time - BOOT_TO_START;
		host->timers[cpu] += PERIOD;
		merge_sample(merge, &sample);
	}
	return window;
}

static double cpu_seconds(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	static Host host = {.next_pid = 10000};
	g_autoptr(GError) error = NULL;

	g_assert_cmpint(argc, >, 4);
	host.start = g_ascii_strtoll(argv[2], NULL, 10) * SECOND;
	host.random = g_rand_new_with_seed(1);
	host.pool = profile_new(PROFILE_TIMED);
	host.real = g_array_new(FALSE, FALSE, sizeof(StackId));
	host.uses = g_ptr_array_new();
	profile_add_event(host.pool,
			  &(Event){EVENT_CPU_CLOCK, "cpu", "nanoseconds", .period = PERIOD});
	for (int i = 4; i < argc; i++)
		load_recording(&host, argv[i]);
	index_frames(&host);
	make_labels(&host);
	for (guint cpu = 0; cpu < CPUS; cpu++)
		host.timers[cpu] = BOOT_TO_START + cpu * PERIOD / CPUS + below(&host, MILLISECOND);

	StoreConfig config = {.directory = argv[1],
			      .dictionary_bytes = CPUS * STORE_DICTIONARY_BYTES_PER_CPU};
	g_autoptr(Store) store = store_open(&config, &error);
	guint windows = g_ascii_strtoull(argv[3], NULL, 10) * WINDOWS_AN_HOUR, swept = 0;

	g_assert_no_error(error);
	for (guint number = 0; number < windows; number++) {
		if (number % WINDOWS_AN_HOUR == 0) {
			for (guint rank = number ? STACKS_AN_HOUR / 2 : 0; rank < STACKS_AN_HOUR;
			     rank++)
				host.stacks[rank] = new_stack(&host);
			swept = 0;
		}
		store_append(store, make_window(&host, number, &swept));
		g_assert_true(store_flush(store));
	}
	printf("{\"samples\": %" G_GUINT64_FORMAT
	       ", \"real_stacks\": %u, \"writer_seconds\": %f}\n",
	       store_stats(store).samples, host.real->len,
	       cpu_seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_seconds(CLOCK_THREAD_CPUTIME_ID));
	return 0;
}
