/* Runs Python from its shared library. Built without PIC, it gets its own copy of PyCode_Type. */
extern char PyCode_Type[];
int Py_BytesMain(int argc, char **argv);

int main(int argc, char **argv)
{
	return Py_BytesMain(argc, argv) + *(volatile char *)PyCode_Type * 0;
}
