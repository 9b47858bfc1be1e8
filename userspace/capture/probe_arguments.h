/* Reads the assembler operands with which a USDT probe says where its arguments are. */
#pragma once

#include <glib.h>

#include "bpf/method_probe.h"

/*
 * `text` is like "8@%rdi -4@-20(%rbp)", and `machine` is an EM_ constant. FALSE unless it gives
 * `count` arguments, each a constant, a register, or memory at an offset from one.
 */
gboolean probe_arguments_parse(const char *text, guint machine, struct probe_argument *arguments,
			       guint count);
