/* Searches the running processes. This process is never among the results. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* Appends to an array of pid_t the descendants that it lacks, each after its parent. */
void process_list_add_descendants(GArray *pids);

/* A new array of the pid_t of each process that has this name, or runs a file of this name. */
GArray *process_list_named(const char *name);
