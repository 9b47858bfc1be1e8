/* Names a sampled Ruby frame, if its code and its method are still the ones that were sampled. */
#pragma once

#include "runtime/ruby/names.h"

typedef struct {
	struct ruby_frame sampled;
	guint32 position;
	gboolean is_method;		/* see RUBY_IS_METHOD */
	const struct ruby_names *names; /* or NULL */
} RubyFrame;

/* The cache owns the place. NULL if no name can be had. */
Place *ruby_place_of(NameCache *cache, const RubyHeap *heap, const RubyFrame *frame);
