/* A Java method's name, file and lines, copied out of the JVM. */
#pragma once

#include "runtime/hotspot/layout.h"

/* What leads from a Method to its names. */
typedef struct {
	guint64 const_method, pool, holder, name, class_name;
	guint32 stamp;	     /* as the walker works it out */
	guint32 blind_stamp; /* likewise when the class's name is on a page that is not resident */
	guint16 name_index, class_hash;
} JvmMethodLinks;

/* Immutable and counted. */
typedef struct {
	guint64 address;
	JvmMethodLinks links;
	char *name, *file; /* `file` is "" if the class names none */
	gboolean is_plumbing;
	guint16 first_line; /* that of its first statement, or 0 */
	guint line_count;
	struct {
		guint16 bytecode, line;
	} lines[];
} JvmMethod;

/*
 * NULL if there is no method at `address`. It makes many small reads, so `memory` should be a
 * snapshot. The result may be torn, unless the method is known to have lasted through them all.
 */
JvmMethod *jvm_method_read(const JvmLayout *layout, const Memory *memory, guint64 address);
/* Whether its address still leads to the same names. */
gboolean jvm_method_is_there(const JvmLayout *layout, const Memory *memory,
			     const JvmMethod *method);

/* As Java spells it, such as "java.lang.String[]"; or NULL. */
char *jvm_class_name(const JvmLayout *layout, const Memory *memory, guint64 klass);

JvmMethod *jvm_method_ref(JvmMethod *method);
void jvm_method_unref(JvmMethod *method);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JvmMethod, jvm_method_unref)

gsize jvm_method_size(const JvmMethod *method);
/* The line of the bytecode at an index, or 0. */
guint32 jvm_method_line(const JvmMethod *method, guint32 bytecode);
