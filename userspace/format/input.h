/* The contents of a file or a buffer, gzipped or not, read as far as they are asked for. */
#pragma once

#include <glib.h>

typedef struct Input Input;

Input *input_new(GBytes *bytes);
/* A NULL path is standard input. It may be a pipe, or have no end. No error names the path. */
Input *input_open(const char *path, GError **error);
void input_free(Input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Input, input_free)

/* Reads on until at least `size` bytes are in hand, or the contents have ended. */
gboolean input_fill(Input *input, gsize size, GError **error);
/* Reads all the rest, unless that is past the limit for what is held whole. */
gboolean input_fill_all(Input *input, GError **error);
/* What is in hand. It is one string throughout, whose bytes may move. */
const GString *input_held(const Input *input);
void input_drop(Input *input, gsize size);
gboolean input_has_ended(const Input *input);
