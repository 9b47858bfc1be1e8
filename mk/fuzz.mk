# `make fuzz` runs each tests/fuzz/fuzz_NAME.c under libFuzzer, ASan and UBSan for FUZZ_SECONDS.

FUZZ_SECONDS ?= 10
FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))

.PHONY: fuzz fuzzers
fuzz:
	+@$(call provide,fuzz test,all fuzzers) && \
	FUZZ_SECONDS=$(FUZZ_SECONDS) FUZZ_TARGETS='$(FUZZ_TARGETS)' $(PYTEST) --dist load tests/fuzz

fuzzers: $(FUZZ_TARGETS:%=$(BUILD)/fuzz/fuzz_%)

# To clang, a variable that only g_autoptr's cleanup reads is unused.
$(BUILD)/fuzz/%.o: %.c | generated
	@mkdir -p $(@D)
	$(CLANG) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -w $(SANITIZE) -fsanitize=fuzzer-no-link -c -o $@ $<

.SECONDEXPANSION:
$(BUILD)/fuzz/libsmolder.a: $$(subst $(BUILD)/asan/,$(BUILD)/fuzz/,$$(SANITIZED) $(UNIT_SUPPORT))
	rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/fuzz/fuzz_%: $(BUILD)/fuzz/tests/fuzz/fuzz_%.o $(BUILD)/fuzz/libsmolder.a
	$(CLANG) $(ALL_LDFLAGS) $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(MODULE_LIBS)
