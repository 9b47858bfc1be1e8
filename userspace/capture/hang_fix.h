/*
 * Finds out whether a kernel has had the fix to copy_from_user_nofault() backported, which its
 * version does not show. The fix made that function call nmi_uaccess_okay(), so this looks for the
 * call in the running kernel's code. Only on x86-64 is that a function; elsewhere this says FALSE.
 */
#pragma once

#include <glib.h>

gboolean hang_fix_is_present(void);
