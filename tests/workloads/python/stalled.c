/*
 * Passes for CPython, but a read of its _PyRuntime faults on a page that never comes, as on a
 * stalled mount. It says "ready", and spins.
 */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 65536

char _PyRuntime[PAGE] __attribute__((aligned(PAGE))), PyCode_Type[512], PyModule_AddObjectRef;

__attribute__((noinline)) void _PyEval_EvalFrameDefault(void)
{
	for (volatile int i = 0; i < 100000; i++)
		continue;
}

int main(void)
{
	int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC);
	struct uffdio_register wanted = {
		{(unsigned long)_PyRuntime, PAGE}, UFFDIO_REGISTER_MODE_MISSING, 0};

	if (madvise(_PyRuntime, PAGE, MADV_DONTNEED) ||
	    ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) ||
	    ioctl(faults, UFFDIO_REGISTER, &wanted)) {
		perror("userfaultfd");
		return 1;
	}
	puts("ready");
	fflush(stdout);
	for (;;)
		_PyEval_EvalFrameDefault();
}
