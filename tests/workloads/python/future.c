/* Exports what marks a program as CPython, of a version that does not exist. */
#include <time.h>

const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[1024], PyCode_Type[512], PyModule_AddObjectRef;

__attribute__((noinline)) void _PyEval_EvalFrameDefault(void)
{
	while (clock() < CLOCKS_PER_SEC / 5)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

int main(void)
{
	_PyEval_EvalFrameDefault();
	return 0;
}
