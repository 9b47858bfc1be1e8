// go:build cgo

void calledBack(void);

static volatile long sink;

__attribute__((noinline)) void c_leaf(void)
{
	for (long i = 0; i < 200000; i++)
		sink += i;
}

void c_outer(int calls_back)
{
	if (calls_back)
		calledBack();
	else
		c_leaf();
	sink++;
}
