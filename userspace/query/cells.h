/* Sums by a pair of numbers. Only the pairs that occur take memory. */
#pragma once

#include "base/interner.h"

typedef struct {
	guint32 major, minor;
	gint64 sum;
} Cell;

typedef Interner Cells;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cells, interner_clear)

Cells cells_new(void);
/* Valid until the next call. */
Cell *cell_at(Cells *cells, guint32 major, guint32 minor);
/* A new array of Cell, the greatest sum first. */
GArray *cells_sorted(const Cells *cells);
