#include "runtime/hotspot/return_search.h"

#include "bpf/runtime/hotspot_code.h"

#define MAX_INSTRUCTIONS 8192
#define MAX_FORKS 16
#define LONGEST_INSTRUCTION 15

RegisterValue path_load(struct walk *walk, const Path *path, RegisterValue address)
{
	if (!address.is_known)
		return address;
	for (guint i = MIN(path->store_count, PATH_STORES); i--;)
		if (path->stores[i].address == address.number)
			return path->stores[i].value;

	RegisterValue value = {walk_stack_word(walk, address.number), FALSE};

	value.is_known = !walk->unreadable;
	walk->unreadable = 0;
	return value;
}

void path_store(Path *path, RegisterValue address, RegisterValue value)
{
	guint at = 0;

	if (!address.is_known)
		return;
	while (at < MIN(path->store_count, PATH_STORES) &&
	       path->stores[at].address != address.number)
		at++;
	path->store_count = MAX(path->store_count, at + 1);
	if (at == PATH_STORES)
		return;
	path->stores[at].address = address.number;
	path->stores[at].value = value;
}

void path_forget(Path *path, guint32 registers)
{
	for (guint i = 0; i < PATH_REGISTERS; i++)
		if (registers >> i & 1)
			path->registers[i].is_known = FALSE;
}

Cursor return_search_code(ReturnSearch *search, guint64 pc)
{
	if (pc - search->window_start > SEARCH_WINDOW - LONGEST_INSTRUCTION) {
		search->window_start = pc;
		/* The last blob may end just before memory that is not there. */
		if (walk_read(search->walk, search->window, SEARCH_WINDOW, pc))
			walk_read(search->walk, search->window,
				  MIN(SEARCH_WINDOW, 4096 - pc % 4096), pc);
	}
	return cursor_of(search->window + (pc - search->window_start), LONGEST_INSTRUCTION);
}

gboolean return_search_holds(const ReturnSearch *search, guint64 address)
{
	return address - HOTSPOT_STATE(search->walk)->blob < search->blob_size;
}

void return_search_fork(ReturnSearch *search, const Path *path, guint64 target)
{
	if (search->forks->len == MAX_FORKS)
		g_array_remove_index(search->forks, MAX_FORKS / 2);
	g_array_append_vals(search->forks, path, 1);
	g_array_index(search->forks, Path, search->forks->len - 1).pc = target;
}

static gboolean may_advance(ReturnSearch *search, const Path *path)
{
	return return_search_holds(search, path->pc) && path->store_count <= PATH_STORES &&
	       g_hash_table_size(search->visited) < MAX_INSTRUCTIONS &&
	       g_hash_table_add(search->visited, GSIZE_TO_POINTER(path->pc));
}

static gboolean run_to_caller(struct walk *walk, const PathRules *rules)
{
	g_autoptr(GArray) forks = g_array_new(FALSE, FALSE, sizeof(Path));
	g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
	guint64 size =
		hotspot_peek(walk, HOTSPOT_STATE(walk)->blob + HOTSPOT_LAYOUT(walk)->blob_size, 4);
	ReturnSearch search = {.walk = walk, .blob_size = size, .forks = forks, .visited = visited};
	Path path = {.pc = walk->frame.pc};

	for (guint i = 0; walk->frame.exact && i < rules->register_count; i++)
		path.registers[i] = (RegisterValue){walk->frame.regs[i], TRUE};
	path.registers[rules->sp] = (RegisterValue){walk->frame.sp, !arch_sp_is_guess(walk)};
	path.registers[rules->fp] = (RegisterValue){walk->frame.fp, TRUE};
	for (;;) {
		if (may_advance(&search, &path) && rules->advance(&search, &path))
			continue;
		if (search.has_left || !forks->len)
			return search.has_left;
		path = g_array_index(forks, Path, forks->len - 1);
		g_array_set_size(forks, forks->len - 1);
	}
}

int return_search_step(struct walk *walk, const PathRules *rules)
{
	struct hotspot_state *state = HOTSPOT_STATE(walk);
	int stop = WALK_COMPLEX;

	walk->unreadable = 0;
	if (run_to_caller(walk, rules))
		stop = WALK_GOING;
	else if (state->is_nmethod && state->frame_size && walk->frame.sp % 16 == 0 &&
		 !arch_sp_is_guess(walk))
		stop = hotspot_return(walk, walk->frame.sp + state->frame_size - 8, 1);
	*(state->is_nmethod ? &state->caller_sp : &state->stub_caller_sp) = walk->frame.sp;
	return stop == WALK_COMPLEX ? WALK_BAD_FRAME : stop;
}
