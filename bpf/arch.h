/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * The CPU's particulars. Each header gives the same constants and arch_ functions; those for the
 * kernel's chain only where there is a link register. A test may name another CPU's header.
 */
#pragma once

#if defined(ARCH_HEADER)
#include ARCH_HEADER
#elif defined(__x86_64__)
#include "bpf/arch/x86_64.h"
#elif defined(__aarch64__)
#include "bpf/arch/aarch64.h"
#elif defined(__powerpc64__)
#include "bpf/arch/ppc64le.h"
#else
#error "smolder runs on x86-64, arm64 and ppc64le"
#endif
