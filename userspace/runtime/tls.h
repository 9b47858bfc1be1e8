/* Works out where a walker finds a thread-local variable: see bpf/tls.h. */
#pragma once

#include "bpf/tls.h"
#include "runtime/runtime.h"

/* For a variable of the subject's file. ATTACH_LATER until the loader has relocated that. */
Attach tls_locate(const RuntimeSubject *subject, const TlsSymbol *variable,
		  struct tls_place *place);
/* For tls_read_slot(), which finds the module and offset in each process by itself. */
Attach tls_locate_slot(const RuntimeSubject *subject, guint64 slot, struct tls_place *place);
/* As tls_locate(), by its exported name. ATTACH_FAILED, with no error, if there is no such
 * variable. */
Attach tls_locate_export(const RuntimeSubject *subject, const char *name, struct tls_place *place);
