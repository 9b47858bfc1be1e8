/* One source's programs that are attached to uprobes and tracepoints, and their filters. */
#pragma once

#include <bpf/libbpf.h>

#include "capture/programs.h"

typedef struct {
	struct bpf_object *object;
	GPtrArray *links;
} Hooks;

/* Start from zeroes. Detaching a uprobe takes the kernel a while. */
void hooks_detach(Hooks *hooks);

struct bpf_program *hooks_program(const Hooks *hooks, const char *name);
int hooks_map(const Hooks *hooks, const char *name);

/* Takes what an attach function of libbpf has returned. FALSE for NULL. */
gboolean hooks_keep(Hooks *hooks, struct bpf_link *link);
/* Attaches a program to the tracepoint that its section names. */
gboolean hooks_attach(Hooks *hooks, const char *program, GError **error);

/* Makes these ids the only members. NULL stands for all. */
void hooks_set_members(const Hooks *hooks, GHashTable *ids);
/* Makes this directory, or NULL for none, the cgroup that the programs test tasks against. */
gboolean hooks_set_cgroup(const Hooks *hooks, const char *directory);

/* A new array with the state of each possible CPU. */
struct source_state *hooks_read_states(const Hooks *hooks);
