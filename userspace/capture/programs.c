#include "capture/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/resources.h"
#include "bpf/memory_types.h"
#include "bpf/shared.h"
#include "capture/kernel_types.h"
#include "capture/pruning.h"
#include "smolder.skel.h"

#define MIB (1U << 20)
#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define HASH_ENTRY_OVERHEAD 64

/* Of the threads that call an allocator, its sampled blocks, and the regions with recent faults. */
#define MAX_ALLOCATING_THREADS 32768
#define MAX_SAMPLED_BLOCKS 131072
#define MAX_FAULTING_REGIONS 8192

#define SAMPLER_SUFFIX "_sampler"

struct Programs {
	MapSizes sizes;
	Fd kernel_types;
	guint32 walkers;	       /* that are loaded, or on their way */
	guint32 reloaded[MAX_SOURCES]; /* the loader's: the walkers that it last gave each source */
	GThreadPool *loader;	       /* reloads one source at a time */
	char *refusal;		       /* the loader's, until it is taken */
	struct smolder_bpf *first;     /* whose maps the others use */
	struct smolder_bpf *by_source[MAX_SOURCES];
};

typedef struct smolder_bpf Skeleton;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Skeleton, smolder_bpf__destroy)

MapSizes programs_choose_sizes(guint cpus, guint hz, gsize budget)
{
	/* Room for a second of samples, when one in ten carries a copy of its stack. */
	guint64 ring = CLAMP((guint64)MAX(cpus, 2) * hz * 2048, 2 * MIB, 32 * MIB);
	guint32 arena = CLAMP(budget / 16, 1 * MIB, 64 * MIB);

	return (MapSizes){
		.ring_bytes = 1U << g_bit_storage(ring - 1),
		.processes = MIN(256 + 16 * cpus, 4096),
		.chunks = arena / 2048,
		.arena_blocks = arena / sizeof(struct arena_block),
	};
}

/* G_MESSAGES_DEBUG=libbpf shows these, the verifier's log among them. */
G_GNUC_PRINTF(2, 0)
static int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level != LIBBPF_DEBUG)
		g_logv("libbpf", G_LOG_LEVEL_DEBUG, format, arguments);
	return 0;
}

Programs *programs_new(MapSizes sizes)
{
	Programs *programs = g_new0(Programs, 1);

	programs->sizes = sizes;
	programs->kernel_types = -1;
	libbpf_set_print(log_libbpf);
	return programs;
}

void programs_free(Programs *programs)
{
	if (!programs)
		return;
	g_atomic_int_set(&programs->walkers, 0); /* which the loader takes for a sign to skip */
	if (programs->loader)
		g_thread_pool_free(programs->loader, FALSE, TRUE);
	g_free(programs->refusal);
	fd_close(&programs->kernel_types);
	for (guint i = 0; i < MAX_SOURCES; i++)
		smolder_bpf__destroy(programs->by_source[i]);
	g_free(programs);
}

static void set_constants(const Programs *programs, Skeleton *skeleton, guint source)
{
	struct stat namespace;

	skeleton->rodata->source_id = source;
	skeleton->rodata->loaded_walkers = programs->walkers;
	skeleton->rodata->ring_size = programs->sizes.ring_bytes;
	skeleton->rodata->kernel_stack_size = MAX(16384, sysconf(_SC_PAGESIZE));
	skeleton->rodata->has_task_pt_regs =
		libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_task_pt_regs, NULL) == 1;
	skeleton->rodata->has_tai = libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT,
							    BPF_FUNC_ktime_get_tai_ns, NULL) == 1;
	if (!stat("/proc/self/ns/pid", &namespace) && namespace.st_ino != INITIAL_PID_NAMESPACE)
		skeleton->rodata->own_pid_namespace = namespace.st_ino;
}

static gboolean is_listed(const char *name, const char *list)
{
	g_autofree char *word = g_strconcat(name, " ", NULL);

	return list && strstr(list, word);
}

static gboolean is_shared(const struct bpf_map *map)
{
	return !bpf_map__is_internal(map) && !g_str_has_prefix(bpf_map__name(map), "own_");
}

static void set_maps(const Programs *programs, Skeleton *skeleton, const ProgramSet *program_set)
{
	guint cpus = libbpf_num_possible_cpus(), spare = programs->sizes.spare_slots;
	struct bpf_map *map;

	skeleton->rodata->settings = program_set->settings;
	skeleton->rodata->settings.cpus = cpus;
	skeleton->rodata->settings.spare_slots = spare;
	bpf_object__for_each_map(map, skeleton->obj) {
		if (is_shared(map) && programs->first) {
			bpf_map__reuse_fd(map, programs_map(programs, bpf_map__name(map)));
		} else if (!is_shared(map) && !bpf_map__is_internal(map)) {
			bpf_map__set_autocreate(map,
						is_listed(bpf_map__name(map), program_set->maps));
			bpf_map__set_max_entries(map, 1);
		}
	}
	bpf_map__set_autocreate(skeleton->maps.own_sampler, TRUE);
	bpf_map__set_max_entries(skeleton->maps.own_waits, MAX_WAITING_THREADS);
	if (program_set->waits_of) {
		bpf_map__set_autocreate(skeleton->maps.own_waits, TRUE);
		bpf_map__reuse_fd(
			skeleton->maps.own_waits,
			bpf_object__find_map_fd_by_name(program_set->waits_of, "own_waits"));
	}
	bpf_map__set_max_entries(skeleton->maps.own_sites, MAX_MEMORY_SITES);
	bpf_map__set_max_entries(skeleton->maps.own_regions, MAX_FAULTING_REGIONS);
	if (program_set->settings.probes_calls) {
		bpf_map__set_max_entries(skeleton->maps.own_calls, MAX_ALLOCATING_THREADS);
		bpf_map__set_max_entries(skeleton->maps.own_blocks, MAX_SAMPLED_BLOCKS);
	}
	bpf_map__set_max_entries(skeleton->maps.own_counters, cpus * MAX_COUNTERS);
	if (programs->first)
		return;
	bpf_map__set_max_entries(skeleton->maps.ring, programs->sizes.ring_bytes);
	bpf_map__set_max_entries(skeleton->maps.processes, programs->sizes.processes);
	bpf_map__set_max_entries(skeleton->maps.known_programs, MAX_KNOWN_PROGRAMS);
	bpf_map__set_max_entries(skeleton->maps.chunks, programs->sizes.chunks);
	bpf_map__set_max_entries(skeleton->maps.arena, programs->sizes.arena_blocks);
	bpf_map__set_max_entries(skeleton->maps.family, MAX(programs->sizes.family_blocks, 1));
	bpf_map__set_max_entries(skeleton->maps.tallies, MAX_SOURCES);
	bpf_map__set_max_entries(skeleton->maps.scratches, spare ? 2 * cpus + spare : cpus);
}

static int open_kernel_types(void)
{
	g_autoptr(Skeleton) skeleton = smolder_bpf__open();

	return skeleton ? kernel_types_open(bpf_object__btf(skeleton->obj)) : -1;
}

/* As smolder_bpf__open_opts(), which cannot be given another object. */
static Skeleton *open_skeleton(const Programs *programs, guint32 walkers)
{
	g_autoptr(Skeleton) skeleton = g_new0(Skeleton, 1);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", programs->kernel_types);
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = path);

	if (programs->kernel_types < 0 || smolder_bpf__create_skeleton(skeleton))
		return NULL;

	struct bpf_object_skeleton *parts = skeleton->skeleton;
	/* libbpf keeps copies of what it needs. */
	g_autofree void *object = pruning_copy(parts->data, parts->data_sz, walkers);

	parts->data = object;
	return bpf_object__open_skeleton(parts, &options) ? NULL : g_steal_pointer(&skeleton);
}

/* The one loaded program that takes samples. Its stub is what gets attached: see bpf/source.h. */
static const struct bpf_program *sampler_of(const Skeleton *skeleton)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, skeleton->obj)
		if (bpf_program__autoload(program) &&
		    g_str_has_suffix(bpf_program__name(program), SAMPLER_SUFFIX))
			break;
	return program;
}

/* Loads it, and has the stub call its sampler. */
static gboolean load_and_switch(Skeleton *skeleton, GError **error)
{
	if (!smolder_bpf__load(skeleton) &&
	    !bpf_map_update_elem(bpf_map__fd(skeleton->maps.own_sampler), &(guint32){0},
				 &(int){bpf_program__fd(sampler_of(skeleton))}, BPF_ANY))
		return TRUE;
	return error_failed(
		error, "the kernel refused the BPF program: %s: %s", g_strerror(errno),
		errno == EPERM
			? "check for a seccomp filter or a user namespace; before Linux 5.11, raise `ulimit -l` or grant CAP_SYS_RESOURCE"
			: "G_MESSAGES_DEBUG=libbpf shows its reasons");
}

static Skeleton *load(Programs *programs, const ProgramSet *program_set, guint source,
		      GError **error)
{
	if (programs->kernel_types < 0)
		programs->kernel_types = open_kernel_types();

	g_autoptr(Skeleton) skeleton = open_skeleton(programs, programs->walkers);
	struct bpf_program *program;

	if (!skeleton) {
		(void)error_failed(error, "cannot open the BPF program: %s", g_strerror(errno));
		return NULL;
	}
	bpf_object__for_each_program(program, skeleton->obj) {
		g_autofree char *name = g_strdup(bpf_program__name(program));

		if (g_str_has_suffix(name, SAMPLER_SUFFIX))
			name[strlen(name) - strlen(SAMPLER_SUFFIX)] = '\0';
		bpf_program__set_autoload(program, is_listed(name, program_set->programs));
	}
	set_constants(programs, skeleton, source);
	set_maps(programs, skeleton, program_set);
	return load_and_switch(skeleton, error) ? g_steal_pointer(&skeleton) : NULL;
}

/* Loads a source's sampler again, with its maps and constants, and with the walkers of now. */
static void reload(void *loaded, void *context)
{
	Programs *programs = context;
	Skeleton *old = loaded;
	guint32 walkers = g_atomic_int_get(&programs->walkers);
	guint32 *reloaded = &programs->reloaded[old->rodata->source_id];
	g_autoptr(Skeleton) skeleton =
		walkers & ~*reloaded ? open_skeleton(programs, walkers) : NULL;
	g_autoptr(GError) error = NULL;
	struct bpf_program *program;
	struct bpf_map *map, *old_map = NULL;

	if (!skeleton)
		return;
	*reloaded = walkers;
	resources_raise_priority();
	bpf_object__for_each_program(program, skeleton->obj)
		bpf_program__set_autoload(program, g_str_equal(bpf_program__name(program),
							       bpf_program__name(sampler_of(old))));
	bpf_object__for_each_map(map, skeleton->obj) {
		old_map = bpf_object__next_map(old->obj, old_map);
		if (!bpf_map__autocreate(old_map))
			bpf_map__set_autocreate(map, FALSE);
		else if (!bpf_map__is_internal(map))
			bpf_map__reuse_fd(map, bpf_map__fd(old_map));
	}
	*skeleton->rodata = *old->rodata;
	skeleton->rodata->loaded_walkers = walkers;
	if (!load_and_switch(skeleton, &error) &&
	    g_atomic_pointer_compare_and_exchange(&programs->refusal, NULL, error->message))
		error->message = NULL;
}

void programs_add_walkers(Programs *programs, guint32 runtimes)
{
	if (!(runtimes & ~programs->walkers))
		return;
	g_atomic_int_or(&programs->walkers, runtimes);
	/* A shared pool sets its threads' priority, which GLib complains of once privileges are
	 * gone. */
	if (programs->first && !programs->loader)
		programs->loader = g_thread_pool_new(reload, programs, 1, TRUE, NULL);
	for (guint i = 0; i < MAX_SOURCES; i++)
		if (programs->by_source[i])
			g_thread_pool_push(programs->loader, programs->by_source[i], NULL);
}

char *programs_take_refusal(Programs *programs)
{
	return g_atomic_pointer_get(&programs->refusal) ? g_steal_pointer(&programs->refusal)
							: NULL;
}

void programs_tidy(Programs *programs)
{
	int map = programs_map(programs, "known_programs");
	guint64 keys[MAX_KNOWN_PROGRAMS];
	guint count = 0;

	while (programs->walkers && count < MAX_KNOWN_PROGRAMS &&
	       !bpf_map_get_next_key(map, count ? &keys[count - 1] : NULL, &keys[count]))
		count++;
	for (guint i = 0; count == MAX_KNOWN_PROGRAMS && i < count; i++)
		bpf_map_delete_elem(map, &keys[i]);
}

struct bpf_object *programs_load(Programs *programs, const ProgramSet *program_set, guint source,
				 GError **error)
{
	if (!programs->by_source[source])
		programs->by_source[source] = load(programs, program_set, source, error);
	if (!programs->by_source[source])
		return NULL;
	if (!programs->first)
		programs->first = programs->by_source[source];
	return programs->by_source[source]->obj;
}

int programs_map(const Programs *programs, const char *name)
{
	return bpf_object__find_map_fd_by_name(programs->first->obj, name);
}

MapSizes programs_sizes(const Programs *programs)
{
	return programs->sizes;
}

static guint64 bytes_of(const struct bpf_map *map)
{
	guint64 entry = bpf_map__value_size(map);

	if (bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF)
		entry = 1;
	else if (bpf_map__type(map) == BPF_MAP_TYPE_HASH ||
		 bpf_map__type(map) == BPF_MAP_TYPE_LRU_HASH)
		entry += HASH_ENTRY_OVERHEAD;
	return bpf_map__autocreate(map) ? entry * bpf_map__max_entries(map) : 0;
}

guint64 programs_map_bytes(const Programs *programs)
{
	struct bpf_map *map;
	guint64 total = 0;

	for (guint i = 0; i < MAX_SOURCES; i++) {
		const Skeleton *skeleton = programs->by_source[i];

		for (map = NULL; skeleton && (map = bpf_object__next_map(skeleton->obj, map));)
			if (skeleton == programs->first || !is_shared(map))
				total += bytes_of(map);
	}
	return total;
}
