#include "query/cells.h"

Cells cells_new(void)
{
	Cells cells;

	interner_init(&cells, sizeof(Cell), G_STRUCT_OFFSET(Cell, sum));
	return cells;
}

Cell *cell_at(Cells *cells, guint32 major, guint32 minor)
{
	guint32 number = interner_add(cells, &(Cell){major, minor, 0});

	return interner_at(cells, number);
}

static int by_falling_sum(const void *a, const void *b)
{
	const Cell *left = a, *right = b;

	return (left->sum < right->sum) - (left->sum > right->sum);
}

GArray *cells_sorted(const Cells *cells)
{
	GArray *sorted = g_array_new(FALSE, FALSE, sizeof(Cell));

	g_array_append_vals(sorted, cells->records, cells->length);
	g_array_sort(sorted, by_falling_sum);
	return sorted;
}
