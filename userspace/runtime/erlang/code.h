/* Names places in an Erlang node's modules. */
#pragma once

#include "runtime/cache.h"
#include "runtime/erlang/layout.h"

typedef struct {
	ErlangBuild build;
	Memory memory;
	guint64 bias;
	NameCache *names;
	guint64 salt; /* tells its keys from those of other processes */
} ErlangNode;

/* As the walker saw it. */
typedef struct {
	guint64 header, identity;
} ErlangModuleId;

typedef struct {
	Place *place; /* NULL in the stubs that a module has around its functions */
	AddressRange function;
	gint frame_size; /* negative until erlang_frame_size() has worked it out */
} ErlangSite;

/* These give NULL for what is gone or cannot be read, and are valid until the cache is trimmed. */
ErlangSite *erlang_find_site(const ErlangNode *node, ErlangModuleId module, guint32 offset,
			     gboolean is_exact);
Place *erlang_find_nif(const ErlangNode *node, guint64 module, guint64 function, guint8 arity);

/* In words, before the instruction at `pc`, which is the site's. 0 if it is not known. */
guint erlang_frame_size(const ErlangNode *node, ErlangSite *site, guint64 pc);
