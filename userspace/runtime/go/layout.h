/* Go publishes no offsets in a stripped file. These are from the DWARF of each release. */
#pragma once

#include <glib.h>

#define GO_OLDEST 17
#define GO_NEWEST 27
#define GO_FIRST_WITH_SLICE 24 /* before it, a goroutine's labels are a map */

/* In a `g`. */
#define GO_G_STACK_LOW 0
#define GO_G_STACK_HIGH 8
#define GO_G_M 48
#define GO_G_SP 56
#define GO_G_PC 64
#define GO_G_SIZE 368 /* as far as it is read */

static inline guint go_g_fp(guint minor)
{
	return minor < 25 ? 104 : 96;
}

static inline guint go_g_link(guint minor)
{
	return go_g_fp(minor) - 8;
}

static inline guint go_g_status(guint minor)
{
	return minor == 23 || minor == 24 ? 152 : 144;
}

static inline guint go_g_reason(guint minor)
{
	return go_g_status(minor) + 32;
}

static inline guint go_g_labels(guint minor)
{
	return minor <= 20 ? 360 : minor <= 22 || minor == 25 ? 344 : 352;
}

static inline guint go_g_function(guint minor)
{
	return go_g_labels(minor) - 48;
}
