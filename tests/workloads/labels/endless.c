/* Runs spans of a few microseconds for ever, each with a trace id of its own. With context.c. */
void in_span(int kind, int number, const char *route, void (*work)(void));
void publish_process(void);

__attribute__((noipa)) void checkout(void)
{
	for (volatile int i = 0; i < 10000; i++)
		continue;
}

int main(void)
{
	publish_process();
	for (unsigned number = 1;; number++)
		in_span(0, (int)number, "/checkout", checkout);
}
