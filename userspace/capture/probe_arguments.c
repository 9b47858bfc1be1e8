#include "capture/probe_arguments.h"

#include <elf.h>
#include <string.h>

/* In the order of struct pt_regs, by their 64-bit and 32-bit names. */
static const char *const x86_registers[][2] = {
	{"r15", "r15d"}, {"r14", "r14d"}, {"r13", "r13d"}, {"r12", "r12d"},
	{"rbp", "ebp"},	 {"rbx", "ebx"},  {"r11", "r11d"}, {"r10", "r10d"},
	{"r9", "r9d"},	 {"r8", "r8d"},	  {"rax", "eax"},  {"rcx", "ecx"},
	{"rdx", "edx"},	 {"rsi", "esi"},  {"rdi", "edi"},  [19] = {"rsp", "esp"},
};

static const char *pattern_for(guint machine)
{
	if (machine == EM_X86_64)
		return "^(?J)(?:\\$(?<addend>-?\\d+)|%(?<base>\\w+)|"
		       "(?<addend>-?\\d+)?(?<memory>\\()%(?<base>\\w+)\\))$";
	if (machine == EM_AARCH64)
		return "^(?J)(?:#?(?<addend>-?\\d+)|[xw](?<base>\\d+)|"
		       "(?<memory>\\[)x?(?<base>\\w+)(?:, #?(?<addend>-?\\d+))?])$";
	return "^(?J)(?:i(?<addend>-?\\d+)|%?r?(?<base>\\d+)|"
	       "(?<addend>-?\\d+)(?<memory>\\()%?r?(?<base>\\d+)\\))$";
}

/* -1 if there is no such register. */
static int word_of(guint machine, const char *name)
{
	guint64 number;

	if (machine == EM_X86_64) {
		for (int i = 0; i < (int)G_N_ELEMENTS(x86_registers); i++)
			if (!g_strcmp0(name, x86_registers[i][0]) ||
			    !g_strcmp0(name, x86_registers[i][1]))
				return i;
		return -1;
	}
	if (g_str_equal(name, "sp"))
		return 31;
	return g_ascii_string_to_unsigned(name, 10, 0, 31, &number, NULL) ? (int)number : -1;
}

static char *group(const GMatchInfo *match, const char *name)
{
	char *text = g_match_info_fetch_named(match, name);

	return text ? text : g_strdup("");
}

static gboolean parse_one(const char *text, guint machine, const GRegex *operand,
			  struct probe_argument *argument)
{
	g_autoptr(GMatchInfo) match = NULL;

	text += *text == '-';
	if (!*text || !strchr("1248", *text) || text[1] != '@' ||
	    !g_regex_match(operand, text + 2, 0, &match))
		return FALSE;

	g_autofree char *base = group(match, "base");
	g_autofree char *addend = group(match, "addend");
	g_autofree char *memory = group(match, "memory");

	*argument = (struct probe_argument){word_of(machine, base), *text - '0',
					    g_ascii_strtoll(addend, NULL, 10), *memory != 0};
	return !*base || argument->word >= 0;
}

gboolean probe_arguments_parse(const char *text, guint machine, struct probe_argument *arguments,
			       guint count)
{
	g_autoptr(GRegex) operand = g_regex_new(pattern_for(machine), G_REGEX_RAW, 0, NULL);
	g_auto(GStrv) parts = g_regex_split_simple(" (?=-?\\d@)", text, G_REGEX_RAW, 0);

	if (g_strv_length(parts) != count)
		return FALSE;
	for (guint i = 0; i < count; i++)
		if (!parse_one(parts[i], machine, operand, &arguments[i]))
			return FALSE;
	return TRUE;
}
