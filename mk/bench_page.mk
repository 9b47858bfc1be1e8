# The program that generates a recording for tests/bench/bench_page.py.

.SECONDEXPANSION:
$(BUILD)/bench/many_samples: $(BUILD)/obj/tests/bench/many_samples.o \
		$$(filter-out $(BUILD)/obj/userspace/cli/main.o,$$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(MODULE_LIBS)
