# What the one-command targets share: they install what they lack when run as root.

JOBS ?= $(shell nproc)
PYTHON := PYTHONPATH=tests PYTHONDONTWRITEBYTECODE=1 SMOLDER_BUILD=$(BUILD) /usr/bin/python3
PYTEST = $(PYTHON) -m pytest -q -p no:cacheprovider -n $(JOBS) --dist loadgroup $(PYTEST_FLAGS)

# However a recipe ends under sudo, what it built goes to the checkout's owner.
give_back = $(if $(SUDO_UID),trap 'chown -fhR --from=0 --reference=. $(BUILD) || :' EXIT && \
	trap 'exit 130' INT TERM &&)

# $(call provide,GROUPS,TARGETS) installs groups of packages.txt and builds targets. That takes a
# second make, since this one asked pkg-config before the libraries were there.
provide = $(give_back) mk/packages.sh install libraries build $1 && echo "Building $2" && \
	$(MAKE) -s $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS)) $2
