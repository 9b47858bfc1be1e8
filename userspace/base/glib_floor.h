/*
 * What we use of newer GLibs, for RHEL 9's 2.68. The Makefile includes this in every file, whatever
 * the release, so that all builds run the same code.
 */
#pragma once

#include <glib.h>

#undef G_OPTION_ENTRY_NULL
#define G_OPTION_ENTRY_NULL \
	{ \
		0 \
	}

#define g_steal_fd floor_steal_fd
static inline int floor_steal_fd(int *owner)
{
	int fd = *owner;

	*owner = -1;
	return fd;
}

#define g_strv_builder_addv floor_strv_builder_addv
static inline void floor_strv_builder_addv(GStrvBuilder *builder, const char **texts)
{
	for (; *texts; texts++)
		g_strv_builder_add(builder, *texts);
}

#define g_strv_builder_add_many(builder, ...) \
	floor_strv_builder_addv(builder, (const char *[]){__VA_ARGS__})

#define g_test_fail_printf(...) (g_test_message(__VA_ARGS__), g_test_fail())
#define g_test_skip_printf(...) \
	do { \
		g_autofree char *skip_reason = g_strdup_printf(__VA_ARGS__); \
		g_test_skip(skip_reason); \
	} while (0)

#ifndef G_NO_INLINE
#define G_NO_INLINE __attribute__((noinline))
#define G_ALWAYS_INLINE __attribute__((always_inline))
#endif
