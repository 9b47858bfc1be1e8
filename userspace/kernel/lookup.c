#include "kernel/lookup.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "base/fd.h"

typedef struct {
	guint64 address;
	char text[600]; /* KSYM_NAME_LEN and MODULE_NAME_LEN */
} LookupBuffer;

struct KernelLookup {
	Fd program, map;
	LookupBuffer *exchange; /* the map's value */
};

/* Two instructions that point a register into the first value of an array map. */
#define POINT(reg, map, offset) \
	{.code = BPF_LD | BPF_DW | BPF_IMM, \
	 .dst_reg = (reg), \
	 .src_reg = BPF_PSEUDO_MAP_VALUE, \
	 .imm = (map)}, \
	{ \
		.imm = (offset) \
	}
#define SET(reg, value) \
	{ \
		.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = (reg), .imm = (value) \
	}

static Fd array_of_one(gsize size, guint32 flags)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = flags);

	return bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(guint32), size, 1, &options);
}

/* The program is one call, so it is written out here: loading an object file costs far more. */
static Fd load_program(int exchange)
{
	static const char format[8] = "%ps";
	g_auto(Fd) constant = array_of_one(sizeof(format), BPF_F_RDONLY_PROG);
	const struct bpf_insn code[] = {
		POINT(BPF_REG_1, exchange, offsetof(LookupBuffer, text)),
		SET(BPF_REG_2, sizeof(((LookupBuffer *)NULL)->text)),
		POINT(BPF_REG_3, constant, 0),
		POINT(BPF_REG_4, exchange, offsetof(LookupBuffer, address)),
		SET(BPF_REG_5, sizeof(guint64)),
		{.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_snprintf},
		{.code = BPF_JMP | BPF_EXIT},
	};

	if (exchange < 0 || constant < 0 ||
	    bpf_map_update_elem(constant, &(guint32){0}, format, BPF_ANY) ||
	    bpf_map_freeze(constant))
		return -1;
	return bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "smolder_names", "Dual MIT/GPL", code,
			     G_N_ELEMENTS(code), NULL);
}

static gboolean run(KernelLookup *lookup, guint64 address)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);

	lookup->exchange->address = address;
	*lookup->exchange->text = 0;
	return !bpf_prog_test_run_opts(lookup->program, &options) && *lookup->exchange->text;
}

KernelLookup *kernel_lookup_new(void)
{
	KernelLookup *lookup = g_new(KernelLookup, 1);

	lookup->map = array_of_one(sizeof(LookupBuffer), BPF_F_MMAPABLE);
	lookup->exchange = mmap(NULL, sizeof(LookupBuffer), PROT_READ | PROT_WRITE, MAP_SHARED,
				lookup->map, 0);
	lookup->program = load_program(lookup->map);
	if (lookup->exchange == MAP_FAILED || lookup->program < 0 || !run(lookup, 1))
		g_clear_pointer(&lookup, kernel_lookup_free);
	return lookup;
}

void kernel_lookup_free(KernelLookup *lookup)
{
	if (!lookup)
		return;
	if (lookup->exchange != MAP_FAILED)
		munmap(lookup->exchange, sizeof(LookupBuffer));
	fd_close(&lookup->program);
	fd_close(&lookup->map);
	g_free(lookup);
}

gboolean kernel_lookup_find(KernelLookup *lookup, guint64 address, KernelName *name)
{
	char *text = lookup->exchange->text;

	/* "name", "name [module]", or the address itself. */
	if (!run(lookup, address) || g_ascii_isdigit(*text))
		return FALSE;

	char *space = strchr(text, ' ');

	if (space)
		*space = 0;
	*name = (KernelName){text, space ? space + 1 : ""};
	return TRUE;
}
