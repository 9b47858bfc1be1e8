#include "runtime/erlang/layout.h"

#include "base/machine.h"
#include "unwind/x86_ahead.h"

#define FIXED_BASE 0x400000 /* of a program that is not position-independent */
#define MAX_SEGMENTS 32
#define MAX_DATA_SIZE (4 << 20)
#define BANNER "Erlang/OTP "
#define MAX_BANNER_SIZE 256
#define MAX_MODULES (1 << 20)
#define CACHE_LINE 64
#define MAX_TLS_ALIGNMENT 256
#define ARM64_BL 0x25
#define MAX_THREAD_BLOCK (1 << 20)

typedef struct {
	guint16 registers_size, x_registers, process_heap, process_call, module_functions;
} ErlangRelease;

static const ErlangRelease releases[ERLANG_NEWEST - ERLANG_OLDEST + 1] = {
	{16592, 128, 128, 472, 96}, /* 25 */
	{16592, 128, 128, 472, 96}, /* 26 */
	{16528, 64, 192, 464, 136}, /* 27 */
	{16528, 64, 192, 464, 152}, /* 28 */
	{16528, 64, 192, 464, 152}, /* 29 */
};

static gboolean read_segments(const Memory *memory, guint64 base, ErlangBuild *build)
{
	Elf64_Phdr segments[MAX_SEGMENTS];
	Elf64_Ehdr header;

	if (!memory_read(memory, base, &header, sizeof(header)) || header.e_phnum > MAX_SEGMENTS ||
	    !memory_read(memory, base + header.e_phoff, segments,
			 header.e_phnum * sizeof(*segments)))
		return FALSE;
	for (const Elf64_Phdr *at = segments; at < segments + header.e_phnum; at++) {
		AddressRange *range = at->p_flags & PF_X ? &build->code : &build->data;

		if (at->p_type == PT_LOAD && at->p_flags & (PF_X | PF_W) &&
		    at->p_memsz > range->size)
			*range = (AddressRange){at->p_vaddr & ~7ULL,
						(at->p_memsz + at->p_vaddr % 8) & ~7ULL};
	}
	build->data.size = MIN(build->data.size, MAX_DATA_SIZE);
	return build->data.size > 0;
}

static void *read_data(const Memory *memory, guint64 bias, const ErlangBuild *build)
{
	g_autofree void *data = g_malloc(build->data.size);

	return memory_read(memory, bias + build->data.start, data, build->data.size)
		       ? g_steal_pointer(&data)
		       : NULL;
}

gboolean erlang_build_read(const Memory *memory, guint64 bias, ErlangBuild *build)
{
	*build = (ErlangBuild){0};

	g_autofree char *data = read_segments(memory, bias ?: FIXED_BASE, build)
					? read_data(memory, bias, build)
					: NULL;
	const char *found = data ? memmem(data, build->data.size, BANNER, strlen(BANNER)) : NULL;

	if (!found)
		return data != NULL;

	g_autofree char *banner =
		g_strndup(found, MIN(MAX_BANNER_SIZE, data + build->data.size - found));

	build->release = g_ascii_strtoull(banner + strlen(BANNER), NULL, 10);
	/* "ns" says that Erlang's stack is the native one. Other flavours have larger structs. */
	build->has_usual_jit = strstr(banner, HOST_MACHINE == EM_X86_64 ? "[jit:ns" : "[jit") &&
			       !strstr(banner, "-compiled]") && !strstr(banner, "[lock-");
	if (build->release < ERLANG_OLDEST || build->release > ERLANG_NEWEST)
		return TRUE;

	const ErlangRelease *release = &releases[build->release - ERLANG_OLDEST];
	/* Only on x86-64 does a process have a frame pointer. */
	guint shift = HOST_MACHINE == EM_X86_64 ? 0 : 8;

	build->registers_size = release->registers_size;
	build->module_functions = release->module_functions;
	build->walker = (struct erlang_layout){.x_registers = release->x_registers,
					       .process_heap = release->process_heap - shift,
					       .process_call = release->process_call - shift,
					       .module_md5 = release->module_functions - 16};
	return TRUE;
}

/* The program's variables, as they were a moment ago. */
typedef struct {
	const Memory *memory;
	guint64 bias;
	ErlangBuild *build;
	const guint64 *words;
} Variables;

typedef gboolean VariableTest(const Variables *variables, const void *value, guint64 address);

/* The first that passes, as linked, or 0. */
static guint64 find_variable(const Variables *variables, gsize size, VariableTest *test)
{
	AddressRange data = variables->build->data;

	for (gsize at = 0; at + size <= data.size; at += 8)
		if (test(variables, variables->words + at / 8, data.start + at))
			return data.start + at;
	return 0;
}

static gboolean is_filled(const struct erlang_ranges *table)
{
	return table->count && table->count <= table->room && table->room < MAX_MODULES &&
	       table->modules > MAX_MODULES &&
	       table->middle - table->modules < table->count * sizeof(struct erlang_range);
}

/* The first table is filled first. A module's header leads to its first function, inside it. */
static gboolean are_ranges(const Variables *variables, const void *value,
			   G_GNUC_UNUSED guint64 address)
{
	const struct erlang_ranges *tables = value;
	struct erlang_range range;

	if (!is_filled(&tables[0]) && !is_filled(&tables[1]))
		return FALSE;
	for (guint i = 0; i < ERLANG_CODE_INDEXES; i++)
		if (tables[i].room >= MAX_MODULES || tables[i].count >= MAX_MODULES ||
		    (!i && (!tables[i].count || !tables[i].room || !tables[i].modules)))
			return FALSE;
	if (!memory_read(variables->memory, tables[!is_filled(tables)].middle, &range,
			 sizeof(range)))
		return FALSE;

	guint64 first =
		memory_peek(variables->memory, range.start + variables->build->module_functions, 8);

	return first > range.start && first < range.end;
}

static gboolean are_atoms(const Variables *variables, const void *value, guint64 address)
{
	const ErlangAtomTable *table = value;
	ErlangAtoms atoms = erlang_atoms(variables->build, variables->bias);

	if (!table->count || table->count > table->room || table->room % 1024 ||
	    table->count > table->limit || !table->segments)
		return FALSE;
	atoms.table = variables->bias + address;

	g_autofree char *first = erlang_read_atom(variables->memory, &atoms, ERLANG_ATOM(0));

	return !g_strcmp0(first, "false");
}

static gboolean read_scheduler(const Memory *memory, guint64 address,
			       struct erlang_scheduler *scheduler)
{
	return address > G_MAXUINT16 && address % CACHE_LINE == 0 && !WORD_TAG(address) &&
	       memory_read(memory, address, scheduler, sizeof(*scheduler)) &&
	       scheduler->number == 1 && !scheduler->is_dirty && scheduler->registers &&
	       scheduler->registers % CACHE_LINE == 0 &&
	       scheduler->thread - scheduler->registers < MAX_THREAD_BLOCK;
}

static gboolean are_schedulers(const Variables *variables, const void *value,
			       G_GNUC_UNUSED guint64 address)
{
	return read_scheduler(variables->memory, *(const guint64 *)value,
			      &(struct erlang_scheduler){0});
}

/* Without its symbol, it is where the linker puts it: after the tables and the staging index. */
static guint64 guess_active_index(const Memory *memory, guint64 bias, guint64 ranges)
{
	guint64 address = ranges + ERLANG_CODE_INDEXES * sizeof(struct erlang_ranges);
	guint32 both[2];

	return memory_read(memory, bias + address, both, sizeof(both)) &&
			       both[1] < ERLANG_CODE_INDEXES &&
			       both[0] == (both[1] + 1) % ERLANG_CODE_INDEXES
		       ? address + sizeof(*both)
		       : 0;
}

static gboolean find_variables(const Memory *memory, guint64 bias, ErlangBuild *build)
{
	g_autofree guint64 *words = read_data(memory, bias, build);
	Variables variables = {memory, bias, build, words};
	struct erlang_layout *walker = &build->walker;

	if (!words)
		return FALSE;
	walker->ranges = find_variable(
		&variables, ERLANG_CODE_INDEXES * sizeof(struct erlang_ranges), are_ranges);
	if (!walker->ranges)
		return FALSE;
	walker->active_index =
		walker->active_index ?: guess_active_index(memory, bias, walker->ranges);
	build->atoms = find_variable(&variables, sizeof(ErlangAtomTable), are_atoms);
	build->schedulers = find_variable(&variables, 8, are_schedulers);
	return walker->active_index && build->atoms && build->schedulers;
}

/*
 * How far its thread pointer is from a pthread_t, whose `count` words are given; or -1. On arm64,
 * glibc's points to the table of blocks of thread-local variables, and the first block follows it.
 */
static gint32 find_thread_pointer(const Memory *memory, guint64 thread, const guint64 *words,
				  gsize count)
{
	if (HOST_MACHINE == EM_X86_64)
		return 0;
	for (gsize i = 0; i + 1 < count; i += 2)
		if (words[i] && !words[i + 1] &&
		    memory_peek(memory, words[i] + 16, 8) - (thread + i * 8 + 16) <
			    MAX_TLS_ALIGNMENT)
			return (gint32)i * 8;
	return -1;
}

/* C libraries keep the values of a thread's first keys just after its pthread_t. */
static gboolean find_scheduler_slot(const Memory *memory, guint64 scheduler, guint64 thread,
				    struct erlang_layout *walker)
{
	guint64 words[MEMORY_PAGE / 8];
	gsize count = memory_read_some(memory, thread, words, sizeof(words)) / 8;
	gint32 pointer = find_thread_pointer(memory, thread, words, count);

	for (gsize i = 0; pointer >= 0 && i < count; i++) {
		if (words[i] == scheduler) {
			walker->scheduler_slot = (gint32)i * 8 - pointer;
			walker->thread_id = -pointer;
			return TRUE;
		}
	}
	return FALSE;
}

static gboolean follows_direct_call(const Memory *memory, guint64 pc)
{
	guint8 code[X86_CALL_MAX];
	gint32 distance = 0;

	if (HOST_MACHINE != EM_X86_64)
		return memory_peek(memory, pc - 4, 4) >> 26 == ARM64_BL;
	return memory_read(memory, pc - sizeof(code), code, sizeof(code)) &&
	       x86_ends_with_call(code, &distance) && distance;
}

/*
 * The loop rounds its stack pointer down to a cache line, so there are four places for its return
 * address. Those below the true one may hold what earlier calls left.
 */
static gboolean find_root(const Memory *memory, guint64 bias, guint64 registers, ErlangBuild *build)
{
	guint32 least = build->registers_size + CACHE_LINE;

	for (guint32 slot = least + CACHE_LINE - 8; slot >= least; slot -= 16) {
		guint64 pc = memory_peek(memory, registers + slot, 8);
		guint64 below = memory_peek(memory, registers + slot - 8, 8);

		if (address_range_holds(build->code, pc - bias) &&
		    follows_direct_call(memory, pc)) {
			build->walker.root_slot = slot;
			build->walker.root_pc = pc - bias;
			build->walker.keeps_frame_pointers =
				below - (registers + slot) < MEMORY_PAGE;
			return TRUE;
		}
	}
	return FALSE;
}

gboolean erlang_build_complete(const Memory *memory, guint64 bias, ErlangBuild *build)
{
	ErlangBuild found = *build;
	struct erlang_scheduler first;

	if (!found.schedulers && !find_variables(memory, bias, &found))
		return FALSE;

	guint64 address = memory_peek(memory, bias + found.schedulers, 8);

	if (!read_scheduler(memory, address, &first) ||
	    !find_scheduler_slot(memory, address, first.thread, &found.walker) ||
	    !find_root(memory, bias, first.registers, &found))
		return FALSE;
	*build = found;
	return TRUE;
}
