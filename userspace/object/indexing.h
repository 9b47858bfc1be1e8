/*
 * Decides which binaries get an index, and sees one at a time through the indexer. No question
 * waits for that: until there is an index, the debug reader answers from the DWARF itself.
 */
#pragma once

#include "object/state.h"

Indexing *indexing_new(Objects *objects);
void indexing_free(Indexing *indexing);

/* Says that the debug reader has just answered without an index, or had no room to answer. */
void indexing_note(Object *object, gboolean lacks_room);
/* Gives the next step to its worker, if that is free. */
void indexing_run(Indexing *indexing);
