#include <string.h>

#include "base/error.h"
#include "cli/agent_options.h"

static gboolean excludes(const char *rule, const char *key, const char *value)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(ProcessRules) rules =
		process_rules_new(NULL, (char *[]){(char *)rule, NULL}, &error);

	g_assert_no_error(error);
	return !process_rules_admit(rules, (char *[]){(char *)key, (char *)value, NULL});
}

static char *refusal_of(const char *rule)
{
	char *argv[] = {"agent", "--label", "region=eu", "--exclude", (char *)rule, NULL};
	g_auto(AgentOptions) options = {0};
	g_autoptr(GError) error = NULL;

	if (agent_options_parse(&options, argv, &error))
		return NULL;
	g_assert_error(error, SMOLDER_ERROR, ERROR_USAGE);
	return g_strdup(error->message);
}

static void test_a_slip_is_refused_with_a_spelling_that_works(void)
{
	/* What was typed, what is offered, and a value that was meant. */
	static const char *const cases[][3] = {
		{"process=vault,sshd", "process=~vault|sshd", "sshd"},
		{"process=vault, sshd", "process=~vault|sshd", "sshd"},
		{"process=~vault,sshd", "process=~vault|sshd", "vault"},
		{"process=vault|sshd", "process=~vault|sshd", "sshd"},
		{"process!=vault,sshd", "process!~vault|sshd", "cron"},
		{"process=vau*", "process=~vau.*", "vault"},
		{"process=~vau*", "process=~vau.*", "vault"},
		{"process=vau.*", "process=~vau.*", "vault"},
		{"pod=*-db-?", "pod=~.*-db-.", "shop-db-0"},
		{"process=vau*,ssh*", "process=~vau.*|ssh.*", "sshd"},
		{"process=kube-controller-manager", "process=kube-controller", "kube-controller"},
		{"process=~kube-controller-manager|sshd", "process=~kube-controller|sshd",
		 "kube-controller"},
		{"process=kube-controller-*", "process=~kube-controller", "kube-controller"},
		{"process=/usr/bin/vault", "process=vault", "vault"},
		{"service=getty@tty1.service", "service=getty", "getty"},
		{"cgroup=/sys/fs/cgroup/system.slice/", "cgroup=/system.slice", "/system.slice/a"},
		{"cgroup=system.slice", "cgroup=/system.slice", "/system.slice"},
		{"container_id=3f4e5d6c7b8a", "container_id=~3f4e5d6c7b8a.*", "3f4e5d6c7b8a9011"},
		{"pid=12,13", "pid=~12|13", "13"},
	};

	for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *message = refusal_of(cases[i][0]);
		g_autofree char *advice = g_strdup_printf("; write '%s'", cases[i][1]);
		g_autofree char *key = g_strndup(cases[i][0], strcspn(cases[i][0], "=!"));

		g_assert_nonnull(message);
		g_assert_cmpstr(strstr(message, "; write"), ==, advice);
		g_assert_true(excludes(cases[i][1], key, cases[i][2]));
	}
}

static void test_other_mistakes_are_named(void)
{
	static const char *const cases[][2] = {
		{"proces=vault", "did you mean \"process\""},
		{"{pod=a, Namespace=b}", "did you mean \"namespace\""},
		{"regoin=eu", "did you mean \"region\""},
		{"thread=gc", "whole processes"},
		{"process=vault,process=sshd", "repeat the flag"},
		{"service=", "empty service"},
		{"pid=vault", "a number"},
		{"process=~.*-controller-manager", "15 bytes"},
	};

	for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *message = refusal_of(cases[i][0]);

		g_test_message("%s: %s", cases[i][0], message);
		g_assert_nonnull(strstr(message ?: "", cases[i][1]));
	}
}

static void test_what_can_match_is_taken(void)
{
	static const char *const rules[] = {
		"region=eu,us",
		"host=~db-.*",
		"pod=",
		"pod=a,namespace=b",
		"pod=~a.*,pod!=ab",
		"process=Web Content",
		"process=kworker/0:1",
		"process=~a\\,b",
		"process=~[a-z,*]{2,5}\\d*",
		"process=~(?:kube-controller|sshd)",
		"process=~kube-controller.*",
		"process=~(?i)VAULT",
		"service=a-name-of-more-than-fifteen-bytes",
		"{namespace=\"prod\", pod!~'web-.+'}",
		"cgroup=/",
	};

	for (gsize i = 0; i < G_N_ELEMENTS(rules); i++) {
		g_autofree char *message = refusal_of(rules[i]);

		g_assert_cmpstr(message, ==, NULL);
	}
	g_assert_true(excludes("process=~a\\,b", "process", "a,b"));
	g_assert_true(excludes("process=a\"b\\", "process", "a\"b\\"));
}

static void test_a_cgroup_covers_those_below_it(void)
{
	g_assert_true(excludes("cgroup=/a\\x2db.slice", "cgroup", "/a\\x2db.slice/c.service"));
	g_assert_false(excludes("cgroup=/a.slice", "cgroup", "/a.slice2"));
	g_assert_false(excludes("cgroup=/a.slice", "cgroup", "/a-slice"));
	g_assert_false(excludes("cgroup!=/a.slice", "cgroup", "/a.slice/b"));
	g_assert_false(excludes("cgroup=/", "cgroup", "/a.slice"));
}

#define ADD(name) g_test_add_func("/agent-rules/" #name, test_##name)

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD(a_slip_is_refused_with_a_spelling_that_works);
	ADD(other_mistakes_are_named);
	ADD(what_can_match_is_taken);
	ADD(a_cgroup_covers_those_below_it);
	return g_test_run();
}
