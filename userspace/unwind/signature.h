/* Finds code that is known by its bytes. */
#pragma once

#include "elf/image.h"

typedef struct {
	guint16 machine;
	guint8 length;
	guint8 rare;	   /* the index of a byte that is seldom seen, and has no free bits */
	const char *bytes; /* with zeros for the free bits */
	const char *free;  /* the bits that may be anything; NULL if there are none */
} Signature;

gboolean signature_is_at(const Signature *signature, const Image *image, guint64 address);
/* The first place in `span` where it starts, or `span.end`. Only one segment is searched. */
guint64 signature_find(const Signature *signature, const Image *image, Span span);
