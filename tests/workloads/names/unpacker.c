/*
 * Does what UPX's stub does: puts code in anonymous memory and runs it. The test
 * gives the file UPX's mark. It takes the CPU for as many milliseconds as its argument says.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#if defined(__x86_64__)
static const unsigned char endless_loop[] = {0xeb, 0xfe};
#elif defined(__aarch64__)
static const unsigned int endless_loop[] = {0x14000000};
#else
static const unsigned int endless_loop[] = {0x48000000};
#endif

static void leave(int number)
{
	_exit(number != SIGPROF);
}

int main(int argc, char **argv)
{
	long microseconds = argc > 1 ? 1000 * strtol(argv[1], NULL, 10) : 0;
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, endless_loop, sizeof(endless_loop));
	__builtin___clear_cache(code, code + sizeof(endless_loop));
	mprotect(code, 4096, PROT_READ | PROT_EXEC);
	signal(SIGPROF, leave);
	setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, microseconds}}, NULL);
	((void (*)(void))code)();
	return 1;
}
