/* A library with one of each kind of symbol. */
#include <stdio.h>

int exported_data[4] = {1, 2, 3, 4};
int exported_zeros[1024];
__attribute__((used)) static int private_data = 5;

int __known_name(int value)
{
	return puts("known") + value;
}
extern int known(int value) __attribute__((weak, alias("__known_name")));
extern int known_at_length(int value) __attribute__((alias("__known_name")));

/* It follows an exported function, and stripping takes its name. */
static __attribute__((noinline)) int unexported(int value)
{
	return printf("%d", value) * 3;
}

int last(int value)
{
	return unexported(value) + unexported(value + 1);
}

/* One symbol has no size but an unwind entry, and the other has neither. */
__asm__(".text\n"
	".globl sizeless, bare_label\n"
	"sizeless: .cfi_startproc; nop; nop; nop; nop; nop; ret; .cfi_endproc\n"
	"bare_label: nop; nop; nop; nop; nop; ret\n"
	"probe_site: nop\n"
	".pushsection .note.stapsdt, \"\", %note\n"
	".balign 4; .long 8, 2f - 1f, 3; .asciz \"stapsdt\"\n"
	"1: .quad probe_site, 0, semaphore\n"
	".asciz \"shop\", \"sale\", \"-4@$7\"\n"
	"2: .balign 4\n"
	".popsection\n"
	".pushsection .probes, \"aw\"; semaphore: .short 0; .popsection\n");
