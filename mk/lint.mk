# `make lint` checks the whole tree, or FILES; `make format` rewrites what the formatters would.

.PHONY: lint format

lint: WERROR = 1
lint: export C_FLAGS = $(ALL_CPPFLAGS) $(JNI_CPPFLAGS) -pthread
lint: export BPF_FLAGS = $(BPF_CFLAGS)
lint: generated
	@mk/packages.sh check lint extra
	@$(PYTHON) -m lint $(FILES)

format:
	@$(PYTHON) -m lint --fix $(FILES)
