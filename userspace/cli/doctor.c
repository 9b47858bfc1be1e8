/* `smolder doctor`: runs the checks, and prints them as a table or as JSON. */
#include "cli/doctor.h"

#include <jansson.h>
#include <stdio.h>

#include "base/error.h"
#include "cli/cli.h"
#include "cli/options.h"

static const char *const verdicts[] = {"ok", "limited", "failed", "untried"};

Finding *findings_add(GArray *findings, const char *group, const char *name, CheckResult verdict,
		      const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *detail = g_strdup_vprintf(format, arguments);
	Finding finding = {group, name, verdict, g_utf8_make_valid(detail, -1), NULL, -1};

	va_end(arguments);
	g_array_append_val(findings, finding);
	return &g_array_index(findings, Finding, findings->len - 1);
}

void findings_add_problem(GArray *findings, const char *group, const char *name,
			  CheckResult verdict, const char *message)
{
	Finding *finding = findings_add(findings, group, name, verdict, "%s", message);
	char *colon = g_strrstr(finding->detail, ": ");

	if (colon) {
		finding->fix = g_strdup(colon + 2);
		*colon = '\0';
	}
}

static void finding_clear(void *finding)
{
	g_free(((Finding *)finding)->detail);
	g_free(((Finding *)finding)->fix);
}

static void print_table(const GArray *findings, gboolean can_profile)
{
	const char *group = NULL;

	for (guint i = 0; i < findings->len; i++) {
		const Finding *finding = &g_array_index(findings, Finding, i);

		if (g_strcmp0(group, finding->group))
			printf("%s%s\n", group ? "\n" : "", finding->group);
		group = finding->group;
		printf("  %-15s %-8s %s\n", finding->name, verdicts[finding->verdict],
		       finding->detail);
		if (finding->fix)
			printf("  %-15s %-8s %s\n", "", "fix:", finding->fix);
	}
	printf("\n%s\n", can_profile
				 ? "This host can be profiled."
				 : "Nothing can be profiled here until the failures are fixed.");
}

static void print_json(const GArray *findings, gboolean can_profile)
{
	json_t *checks = json_array();

	for (guint i = 0; i < findings->len; i++) {
		const Finding *finding = &g_array_index(findings, Finding, i);

		json_array_append_new(
			checks,
			json_pack("{ss ss ss ss ss? so*}", "group", finding->group, "name",
				  finding->name, "status", verdicts[finding->verdict], "detail",
				  finding->detail, "fix", finding->fix, "precise",
				  finding->precise < 0 ? NULL : json_integer(finding->precise)));
	}

	json_t *report = json_pack("{ss sb so}", "version", SMOLDER_VERSION, "can_profile",
				   can_profile, "checks", checks);

	json_dumpf(report, stdout, JSON_INDENT(2));
	putchar('\n');
	json_decref(report);
}

int cli_doctor(char **argv)
{
	gboolean as_json = FALSE;
	const GOptionEntry entries[] = {
		{"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON in place of the table",
		 NULL},
		G_OPTION_ENTRY_NULL,
	};
	Options options = {
		.synopsis = "",
		.summary =
			"Try all that profiling needs, and show the fix for whatever fails. Only this\nprocess is sampled. The exit status is 1 if nothing can be profiled.",
		.examples = "  smolder doctor\n  smolder doctor --json",
		.entries = {entries},
	};
	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) findings = g_array_new(FALSE, FALSE, sizeof(Finding));

	if (!options_parse(&options, argv, &error))
		return cli_fail(error);
	g_array_set_clear_func(findings, finding_clear);

	gboolean can_profile = doctor_try_events(findings, doctor_check_host(findings));

	(as_json ? print_json : print_table)(findings, can_profile);
	return can_profile ? 0 : ERROR_FAILED;
}
