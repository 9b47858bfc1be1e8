/* Method descriptors, as class files have them. */
#pragma once

#include <glib.h>

/* Appends "(int,java.lang.String[])" for "(I[Ljava/lang/String;)V". It stops at what is malformed.
 */
void jvm_append_parameters(GString *out, const char *descriptor);
