#include "unwind/signature.h"

static gboolean matches(const Signature *signature, const guint8 *code)
{
	for (guint i = 0; i < signature->length; i++)
		if ((code[i] & ~(signature->free ? signature->free[i] : 0)) !=
		    (guint8)signature->bytes[i])
			return FALSE;
	return TRUE;
}

gboolean signature_is_at(const Signature *signature, const Image *image, guint64 address)
{
	return signature_find(signature, image, (Span){address, address + 1}) == address;
}

guint64 signature_find(const Signature *signature, const Image *image, Span span)
{
	Cursor code = image_at(image, span.start);

	if (image->machine != signature->machine || span.start >= span.end ||
	    cursor_left(&code) < signature->length)
		return span.end;

	const guint8 *first = code.at + signature->rare;
	const guint8 *end =
		first + MIN(span_size(span), cursor_left(&code) - signature->length + 1);

	for (const guint8 *at = first;
	     (at = memchr(at, signature->bytes[signature->rare], end - at)); at++)
		if (matches(signature, at - signature->rare))
			return span.start + (at - first);
	return span.end;
}
