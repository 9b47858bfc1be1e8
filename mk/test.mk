# The test suites and the benchmarks; docs/testing.md describes them.

GUESTS ?= x86_64-5.10 x86_64-6.1 x86_64-6.12 aarch64-6.1 ppc64le-6.12
GUEST_CPUS = $(filter-out $(ARCH),$(sort $(foreach guest,$(GUESTS),$(firstword $(subst -, ,$(guest))))))
BENCH ?= $(patsubst tests/bench/bench_%.py,%,$(wildcard tests/bench/bench_*.py))

.PHONY: test test-extra test-runtimes test-vm bench

test:
	+@$(call provide,test,all unit) && $(PYTEST) -m 'not (extra or runtimes or vm)'

test-extra:
	+@$(call provide,test extra deb portable,all unit) && $(PYTEST) -m 'extra and not (runtimes or vm)'

test-runtimes:
	+@$(call provide,test extra runtimes cross vm,all cross-aarch64) && $(PYTEST) -m runtimes

test-vm:
	+@$(call provide,test cross vm,all $(BUILD)/newest-clang/smolder $(GUEST_CPUS:%=cross-%)) && \
	$(PYTEST) -m 'vm and not runtimes' --guests '$(GUESTS)'

bench:
	+@$(call provide,test extra bench,all) && failed= && \
	for name in $(BENCH); do \
		printf '\n## %s\n\n' $$name; \
		$(PYTHON) tests/bench/bench_$$name.py || failed="$$failed $$name"; \
	done && { [ -z "$$failed" ] || { echo "Failed:$$failed"; exit 1; }; }
