/* The names that a runtime has given one process's threads. The kernel's have 15 bytes, or are not
 * set. */
#pragma once

#include "runtime/stack.h"

#define THREAD_NAME_MAX 256 /* characters */
#define KERNEL_NAME_MAX 15  /* bytes */

typedef struct ThreadNames ThreadNames;

ThreadNames *thread_names_new(pid_t pid);
void thread_names_free(ThreadNames *names);

/* A new string, or NULL. `tid` is the thread's id in its own pid namespace. */
typedef char *(*ThreadNameReader)(void *context, const RuntimeSample *sample, guint32 tid);

/*
 * Gives `stack` the name of the sample's thread, if that is known. It is read at first and then
 * ever more rarely. `read` is NULL where this sample is no help in reading it.
 */
void thread_names_apply(ThreadNames *names, const RuntimeSample *sample, ThreadNameReader read,
			void *context, RuntimeStack *stack);

/* Whether the kernel's name is `name`, cut at its end or, as from Java 26, in its middle. */
gboolean thread_name_fits(const char *name, const char *kernel_name);
