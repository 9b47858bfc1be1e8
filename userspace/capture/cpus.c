#include "capture/cpus.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define CPU_DIRECTORY "/sys/devices/system/cpu"

GArray *cpus_parse(const char *text)
{
	GArray *cpus = g_array_new(FALSE, FALSE, sizeof(int));

	for (char *at = (char *)text; g_ascii_isdigit(*at); at += *at == ',') {
		int first = (int)g_ascii_strtoull(at, &at, 10);
		int last = *at == '-' ? (int)g_ascii_strtoull(at + 1, &at, 10) : first;

		for (int cpu = first; cpu <= last; cpu++)
			g_array_append_val(cpus, cpu);
	}
	return cpus;
}

GArray *cpus_list(const char *which)
{
	g_autofree char *path = g_build_filename(CPU_DIRECTORY, which, NULL), *text = NULL;

	return cpus_parse(g_file_get_contents(path, &text, NULL, NULL) ? text : "");
}

/* 0 if it cannot be read. */
static guint64 read_signature(void)
{
	g_autoptr(GArray) cpus = cpus_list("online");
	guint64 signature = 0;

	for (guint i = 0; i < cpus->len; i++) {
		char path[64];
		struct stat status = {0};

		/* This directory is made anew, under a new number, each time its CPU comes on. */
		g_snprintf(path, sizeof(path), CPU_DIRECTORY "/cpu%d/topology",
			   g_array_index(cpus, int, i));
		stat(path, &status);
		signature = signature * 1000003 + status.st_ino + 1;
	}
	return signature;
}

CpuWatch cpus_watch(void)
{
	return (CpuWatch){.counter = open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC)};
}

gboolean cpus_have_changed(CpuWatch *watch)
{
	char text[24] = "";
	guint64 events = pread(watch->counter, text, sizeof(text) - 1, 0) > 0
				 ? g_ascii_strtoull(text, NULL, 10)
				 : 0;
	guint64 signature = events && events == watch->device_events ? 0 : read_signature();
	gboolean has_changed = signature && signature != watch->signature;

	if (signature)
		*watch = (CpuWatch){watch->counter, events, signature};
	return has_changed;
}
