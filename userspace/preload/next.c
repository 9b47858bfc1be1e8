#include "preload/next.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <string.h>

NextFunctions next;

/* From exports.ld, which makes the first writable. */
extern Elf64_Sym own_symbols[] __attribute__((visibility("hidden")));
extern const Elf64_Sym own_symbols_end[] __attribute__((visibility("hidden")));
extern const char own_names[] __attribute__((visibility("hidden")));

/*
 * A C program has no operator new, and a plugin that it loads later brings one that RTLD_NEXT does
 * not reach. So the sampler stops exporting what nobody else has, and such a plugin gets its own.
 */
static void *find_or_withdraw(const char *name)
{
	void *function = dlsym(RTLD_NEXT, name);

	if (function)
		return function;
	dlerror();
	for (Elf64_Sym *symbol = own_symbols; symbol < own_symbols_end; symbol++)
		if (!strcmp(own_names + symbol->st_name, name))
			symbol->st_value = 0;
	return NULL;
}

#define LOOK_UP(name) next.name = find_or_withdraw(#name);
/* For a weak reference, which the loader has bound to us before now. */
#define LOOK_UP_NEW(name) next.name = find_or_withdraw(#name) ?: (void *)next.malloc;
#define LOOK_UP_DELETE(name) next.name = find_or_withdraw(#name) ?: (void *)next.free;

/* Before glibc 2.34, dlsym calls calloc, and copes with NULL. */
void next_look_up(void)
{
	static __thread volatile int has_begun __attribute__((tls_model("initial-exec")));
	int saved = errno;

	if (has_begun)
		return;
	has_begun = 1;
	C_FUNCTIONS(LOOK_UP)
	NEW_OPERATORS(LOOK_UP_NEW)
	DELETE_OPERATORS(LOOK_UP_DELETE)
	errno = saved;
}

/* So that no signal handler is the first to need them. */
__attribute__((constructor)) static void look_up_early(void)
{
	next_look_up();
}
