/* A `python` like those of Red Hat and pyenv, whose interpreter is in a shared library. */
int Py_BytesMain(int argc, char **argv);

int main(int argc, char **argv)
{
	return Py_BytesMain(argc, argv);
}
