/*
 * The agent's --include and --exclude. A rule that can match nothing would let a secret through
 * unnoticed, so what looks like such a slip is refused, with the spelling that works.
 */
#pragma once

#include <glib.h>

typedef struct ProcessRules ProcessRules;

/* Each list ends with NULL, and may be NULL. Errors are of usage. */
ProcessRules *process_rules_new(char **include, char **exclude, GError **error);
void process_rules_free(ProcessRules *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProcessRules, process_rules_free)

/* Every key must be a process's, or among `own`, which has keys and values in turn. */
gboolean process_rules_check_keys(const ProcessRules *rules, char **own, GError **error);

gboolean process_rules_are_empty(const ProcessRules *rules);
/* Does any rule ask for a label that comes from a process's cgroup? */
gboolean process_rules_need_cgroups(const ProcessRules *rules);

/* Is a process with these labels to be sampled? */
gboolean process_rules_admit(const ProcessRules *rules, char **labels);
/* Does an --exclude match them? */
gboolean process_rules_exclude(const ProcessRules *rules, char **labels);

/* Is this a label that each process or each sample has its own of? */
gboolean label_is_reserved(const char *key);
