/* Unwind rules for generated code that keeps no frame pointer. */
#pragma once

#include "bpf/rule.h"
#include "jit/code.h"

/* Whether its jitdump gave rules for it, or it is of a kind whose rules are known. */
gboolean jit_code_has_rules(const JitCode *code);

/* For code that has rules. RULE_FRAME_POINTER where they say nothing usable. */
struct unwind_rule jit_code_rule_at(const JitCode *code, guint64 address);
