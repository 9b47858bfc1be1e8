#include "web/assets.h"

/* The assembler takes a file in as it is, where C would need it turned into a literal. */
#define ASSET(symbol, name, file) \
	__asm__(".pushsection .rodata\n" #symbol ": .incbin \"" file "\"\n.byte 0\n.popsection"); \
	extern const char(symbol)[] __attribute__((visibility("hidden")));
#include "web_assets.inc"
#undef ASSET

const char *web_asset(const char *path)
{
#define ASSET(symbol, name, file) \
	if (g_str_equal(path, name)) \
		return symbol;
#include "web_assets.inc"
#undef ASSET
	return NULL;
}
