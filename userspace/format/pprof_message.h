/* From a decoded pprof message to a profile. */
#pragma once

#include "pprof.pb-c.h"
#include "profile/profile.h"

Profile *pprof_message_read(const Pprof__Profile *file, GError **error);

/* Decodes one of a message's samples. */
Pprof__Sample *pprof_message_sample(ProtobufCBinaryData bytes, GError **error);

static inline void pprof_sample_free(Pprof__Sample *sample)
{
	pprof__sample__free_unpacked(sample, NULL);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pprof__Sample, pprof_sample_free)
