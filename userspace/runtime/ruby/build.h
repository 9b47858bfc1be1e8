/*
 * What holds for every process that runs one Ruby file. Ruby publishes no layout and hides its
 * variables, so what moves between builds is taken from the code of small exported functions.
 */
#pragma once

#include "bpf/runtime/ruby_types.h"
#include "runtime/interleave.h"
#include "runtime/runtime.h"

/* Its addresses are as linked. */
typedef struct {
	struct ruby_layout walker;
	AddressRange loop; /* rb_vm_exec() */
	guint32 body_lines;
	guint32 singleton_flag;
	guint32 class_path, class_attached; /* before 3.3 they are instance variables, and 0 here */
	guint32 vm_shapes;		    /* these two only in 3.2 */
	guint64 vm;
} RubyBuild;

/* Sets what follows from a version such as "3.1.2". FALSE if that is not known. */
gboolean ruby_build_init(RubyBuild *build, const char *version);
/* A BuildReader, whose result is a RubyBuild. */
Attach ruby_build_read(const RuntimeSubject *subject, void *result, GError **error);
