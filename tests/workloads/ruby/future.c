/* Exports what marks a program as Ruby, of a version that does not exist. */
#include <time.h>

const char ruby_version[] = "9.9.0";

__attribute__((noinline)) void ruby_run_node(void)
{
	while (clock() < CLOCKS_PER_SEC / 5)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

int main(void)
{
	ruby_run_node();
	return 0;
}
