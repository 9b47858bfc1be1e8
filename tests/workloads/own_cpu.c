/* `own_cpu FILE COMMAND...` writes the CPU seconds of itself and the command to FILE. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double seconds(int who)
{
	struct rusage usage;

	getrusage(who, &usage);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

int main(int argc, char **argv)
{
	int status = 1;
	/* A profiler's child has used some time before it executes this. */
	double before = seconds(RUSAGE_SELF);

	if (argc > 2 && !fork())
		_exit(execvp(argv[2], argv + 2));
	wait(&status);

	FILE *file = fopen(argv[1], "w");

	fprintf(file, "%f\n", seconds(RUSAGE_SELF) - before + seconds(RUSAGE_CHILDREN));
	return fclose(file) || status;
}
