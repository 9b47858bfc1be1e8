# `make cross ARCH=aarch64` or `ARCH=ppc64le` builds build/ARCH/smolder against a Debian tree for
# that CPU, which is unpacked in the tool cache.

TRIPLET_aarch64 := aarch64-linux-gnu
TRIPLET_ppc64le := powerpc64le-linux-gnu
CROSS_GOAL := all

.PHONY: cross
cross:
	$(if $(TRIPLET_$(ARCH)),,$(error give ARCH=aarch64 or ARCH=ppc64le))
	+@$(give_back) mk/packages.sh install build cross && $(MAKE) cross-$(ARCH)

cross-%:
	+@tree=$$($(PYTHON) -m harness.fetch tree $*) && \
	PKG_CONFIG_SYSROOT_DIR=$$tree PKG_CONFIG_PATH= \
	PKG_CONFIG_LIBDIR=$$tree/usr/lib/$(TRIPLET_$*)/pkgconfig:$$tree/usr/share/pkgconfig \
	$(MAKE) ARCH=$* BUILD=$(BUILD)/$* CC="$(TRIPLET_$*)-gcc --sysroot=$$tree" \
		CROSS_LDFLAGS="-L$$tree/usr/lib/$(TRIPLET_$*) -Wl,-rpath-link,$$tree/usr/lib/$(TRIPLET_$*)" $(CROSS_GOAL)
