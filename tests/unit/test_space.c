/* An address space over time, against a page-by-page model. */
#include "process/space.h"

#define PAGES 64
#define STEPS 300

static void test_every_address_has_the_mapping_of_its_time(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(7);
	static guint64 born[STEPS + 1][PAGES]; /* when the page's mapping was made, or 0 */
	Space *space = space_new();

	for (guint64 time = 1; time <= STEPS; time++) {
		guint64 start = g_rand_int_range(random, 0, PAGES);
		guint64 end = g_rand_int_range(random, (int)start + 1, PAGES + 1);
		gboolean maps = g_rand_int_range(random, 0, 4);

		memcpy(born[time], born[time - 1], sizeof(born[0]));
		space_unmap(space, start << 12, end << 12, time);
		if (maps)
			space_map(space,
				  &(Mapping){start << 12, end << 12, start << 12, .born = time});
		for (guint64 page = start; page < end; page++)
			born[time][page] = maps ? time : 0;
	}
	for (guint64 time = 0; time <= STEPS; time++) {
		for (guint64 page = 0; page < PAGES; page++) {
			guint64 address = page << 12 | 0x123;
			const Mapping *found = space_find(space, address, time);

			g_assert_cmpuint(found ? found->born : 0, ==, born[time][page]);
			g_assert_true(!found || mapping_offset(found, address) == address);
		}
	}
	space_unref(space);
}

static void test_a_childs_changes_leave_its_parent_alone(void)
{
	Space *parent = space_new();

	space_map(parent, &(Mapping){0x1000, 0x3000, .born = 1});

	Space *child = space_unshare(space_ref(parent));

	space_unmap(child, 0x1000, 0x2000, 5);
	g_assert_nonnull(space_find(parent, 0x1800, 6));
	g_assert_null(space_find(child, 0x1800, 6));
	g_assert_nonnull(space_find(child, 0x1800, 4));
	space_forget(child, 6);
	g_assert_null(space_find(child, 0x1800, 4));
	space_unref(parent);
	space_unref(child);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/space/every-address-has-the-mapping-of-its-time",
			test_every_address_has_the_mapping_of_its_time);
	g_test_add_func("/space/a-childs-changes-leave-its-parent-alone",
			test_a_childs_changes_leave_its_parent_alone);
	return g_test_run();
}
