/* A Java method's name, file and lines, copied out of the JVM. */
#pragma once

#include "runtime/hotspot/layout.h"

/* The addresses that lead from a Method to its names. */
typedef struct {
	guint64 const_method, pool, holder, name, class_name;
	guint32 stamp;	     /* as the walker works it out */
	guint32 blind_stamp; /* likewise when the class's name is on a page that is not resident */
} JvmMethodLinks;

/* FALSE if there is no method at `address`. */
gboolean jvm_method_links(const JvmLayout *layout, const JvmMemory *memory, guint64 address,
			  JvmMethodLinks *links);

/* Immutable and counted. */
typedef struct {
	guint64 address;
	char *name, *file; /* `file` is "" if the class names none */
	gboolean is_plumbing;
	guint line_count;
	struct {
		guint16 bytecode, line;
	} lines[];
} JvmMethod;

/* NULL if it cannot be read, or its links have changed meanwhile. */
JvmMethod *jvm_method_read(const JvmLayout *layout, const JvmMemory *memory, guint64 address,
			   const JvmMethodLinks *links);
JvmMethod *jvm_method_ref(JvmMethod *method);
void jvm_method_unref(JvmMethod *method);

gsize jvm_method_size(const JvmMethod *method);
/* The line of the bytecode at an index, or 0. */
guint32 jvm_method_line(const JvmMethod *method, guint32 bytecode);
