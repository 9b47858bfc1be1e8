/* The CPU that this was built for, as ELF numbers it. */
#pragma once

#include <elf.h>

#if defined(__x86_64__)
#define HOST_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define HOST_MACHINE EM_AARCH64
#else
#define HOST_MACHINE EM_PPC64
#endif

/* How much larger glibc's pthread_mutex_t is than on x86-64. */
#define MUTEX_EXCESS (HOST_MACHINE == EM_AARCH64 ? 8 : 0)
