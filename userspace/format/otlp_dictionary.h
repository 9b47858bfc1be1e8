/*
 * The tables that all profiles of one OTLP request share. An entry is added when it is first asked
 * for, so nothing unused is sent.
 */
#pragma once

#include "format/protobuf.h"
#include "otlp.pb-c.h"
#include "profile/profile.h"

typedef struct OtlpDictionary OtlpDictionary;

/* Both are borrowed. */
OtlpDictionary *otlp_dictionary_new(const Profile *profile, Parts *parts);
void otlp_dictionary_free(OtlpDictionary *dictionary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OtlpDictionary, otlp_dictionary_free)

/* Borrows `text`. With `is_number`, the value is the integer that it spells. */
Otlp__AnyValue *otlp_value(Parts *parts, const char *text, gboolean is_number);

/* Each returns an index into its table. An attribute's value is borrowed. */
gint32 otlp_string(OtlpDictionary *dictionary, const char *text);
gint32 otlp_attribute(OtlpDictionary *dictionary, const char *key, const char *value,
		      gboolean is_number);
/* The ids are hex digits, and borrowed. Either may be "". */
gint32 otlp_link(OtlpDictionary *dictionary, const char *trace_id, const char *span_id);
gint32 otlp_stack(OtlpDictionary *dictionary, StackId id);

/* Valid until the next addition. */
Otlp__Dictionary *otlp_dictionary_message(OtlpDictionary *dictionary);
