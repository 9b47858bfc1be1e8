/* Ends the stack of an allocation in the object's class. */
#pragma once

#include "runtime/hotspot/layout.h"

/* What is remembered of classes' names. */
GHashTable *jvm_classes_new(void);

/* Puts the class in the place of the VM's frames that lie beyond the last Java one. */
void jvm_name_allocation(GHashTable *classes, const JvmLayout *layout, const Memory *memory,
			 guint64 klass, RuntimeStack *stack);
