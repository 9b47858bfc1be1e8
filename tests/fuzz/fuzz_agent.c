/* The agent's own small parsers: cgroup lists, its configuration file, rules and two HTTP headers.
 */
#include "cli/agent_config.h"
#include "cli/agent_rules.h"
#include "labels/cgroup.h"
#include "serve/access.h"
#include "serve/listener.h"

static gboolean accept_word(char *word G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	return TRUE;
}

int LLVMFuzzerTestOneInput(const guint8 *data, gsize size)
{
	static const GOptionEntry entries[] = {
		{"listen", 0, 0, G_OPTION_ARG_STRING, NULL, "", "ADDR"},
		{"label", 0, 0, G_OPTION_ARG_STRING_ARRAY, NULL, "", "K=V"},
		{"no-auth", 0, 0, G_OPTION_ARG_NONE, NULL, "", NULL},
		G_OPTION_ENTRY_NULL,
	};
	g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
	g_autoptr(GError) error = NULL;
	g_auto(GStrv) words = config_parse(&(Options){.entries = {entries}}, "file", text->str,
					   accept_word, &error);
	g_auto(CgroupFacts) facts;

	g_assert(!words != !error);
	process_rules_free(process_rules_new(NULL, (char *[]){text->str, NULL}, NULL));
	cgroup_facts_parse(&facts, text->str);
	access_has_token("0123456789abcdef", text->str);
	access_knows_host(NULL, text->str);
	listener_check_address(text->str, NULL);
	return 0;
}
