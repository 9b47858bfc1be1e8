/* Loads a BPF program called "burner", and has it count to 600 million. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct bpf_insn count_down[] = {
	{.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = 2000},
	{.code = BPF_ALU64 | BPF_SUB | BPF_K, .dst_reg = BPF_REG_0, .imm = 1},
	{.code = BPF_JMP | BPF_JNE | BPF_K, .dst_reg = BPF_REG_0, .off = -2},
	{.code = BPF_JMP | BPF_EXIT},
};

static int bpf(int command, const union bpf_attr *attributes)
{
	long result = syscall(SYS_bpf, command, attributes, sizeof(*attributes));

	if (result < 0) {
		perror("bpf");
		exit(1);
	}
	return result;
}

int main(void)
{
	static union bpf_attr load, run;
	static char packet[64];

	/* Linux 5.10 counts BPF memory as locked, and the profiler's counts for the same user. */
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
	load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	load.insns = (uintptr_t)count_down;
	load.insn_cnt = sizeof(count_down) / sizeof(*count_down);
	load.license = (uintptr_t) "Dual MIT/GPL";
	snprintf(load.prog_name, sizeof(load.prog_name), "burner");

	run.test.prog_fd = bpf(BPF_PROG_LOAD, &load);
	run.test.data_in = (uintptr_t)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = 1000;
	for (int i = 0; i < 300; i++) {
		run.test.data_size_out = 0;
		bpf(BPF_PROG_TEST_RUN, &run);
	}
	return 0;
}
