# The peer that tests/bench/bench_walk.py compares with.

$(BUILD)/bench/kernel_walk: tests/bench/kernel_walk.c $(BUILD)/gen/kernel_walk.skel.h
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -o $@ $< -lbpf

$(BUILD)/bpf/kernel_walk.bpf.o: tests/bench/kernel_walk.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -c -o $@ $<

lint: $(BUILD)/gen/kernel_walk.skel.h
