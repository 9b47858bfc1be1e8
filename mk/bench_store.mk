# The program that generates history for tests/bench/bench_store.py.

.SECONDEXPANSION:
$(BUILD)/bench/store_day: $(BUILD)/obj/tests/bench/store_day.o \
		$$(filter-out $(BUILD)/obj/userspace/cli/main.o,$$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(MODULE_LIBS)
