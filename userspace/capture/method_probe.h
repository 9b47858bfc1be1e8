/* HotSpot's USDT probe for compiled methods, attached to one process. It writes to the ring. */
#pragma once

#include <sys/types.h>

#include "elf/facts.h"

#define METHOD_PROBE_PROVIDER "hotspot"
#define METHOD_PROBE_NAME "compiled__method__load"

typedef struct MethodProbe MethodProbe;
typedef struct Programs Programs;

/* `library` is a path to the file that the site is in. */
MethodProbe *method_probe_new(const Programs *programs, pid_t pid, const char *library,
			      const UsdtSite *site, GError **error);
void method_probe_free(MethodProbe *probe);

/* How many records have found the ring full since the last call. */
guint64 method_probe_take_lost(MethodProbe *probe);
