/*
 * The folder of indexes, as the opener keeps it: it makes, renames and deletes files, and reads
 * none. A finished index is KEY. KEY.part is one being built, and an empty one says that its DWARF
 * has been read before. Whatever goes wrong here, the answer is only that there is no index.
 */
#pragma once

#include "worker/fetch.h"

/* Serves NEED_INDEX, NEED_INDEX_PART and NEED_INDEX_DONE. */
void cache_serve(Fetch *fetch);
