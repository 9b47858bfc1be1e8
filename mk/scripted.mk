# Unit tests that run the collector on a script. Its files come before the library, so they take the
# place of the kernel, /proc and the workers.

SCRIPTED := $(patsubst %.c,$(BUILD)/asan/%.o,$(wildcard tests/unit/scripted/*.c))

$(BUILD)/unit/test_scripted_%: $(BUILD)/asan/tests/unit/test_scripted_%.o $(SCRIPTED) \
		$(BUILD)/asan/libsmolder.a
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(SANITIZE) -Wl,--wrap=clocks_now -o $@ $^ $(MODULE_LIBS)
