# Each bpf/NAME.bpf.c becomes an object and a skeleton header, NAME.skel.h, that embeds it.

BPF_SOURCES := $(wildcard bpf/*.bpf.c)
GENERATED += $(BPF_SOURCES:bpf/%.bpf.c=$(BUILD)/gen/%.skel.h)

# The kernel's type headers are the same on every CPU that we run on, so the host's will do.
# -mcpu=v2 keeps to 64-bit registers, whose bounds the verifier of Linux 5.10 tracks reliably.
BPF_CFLAGS = -target bpf -mcpu=v2 -O2 -g -std=gnu11 $(WARNINGS) -I. \
	-idirafter /usr/include/$(shell uname -m | sed s/ppc64le/powerpc64le/)-linux-gnu \
	-I$(BUILD)/gen -fdebug-compilation-dir=. -DARCH_HEADER='"bpf/arch/$(ARCH).h"'

# Includes the header of each runtime in the table.
$(BUILD)/gen/walkers.h: bpf/runtimes.h
	@mkdir -p $(@D)
	sed -n 's|^\tX(\([a-z0-9]*\),.*|#include "bpf/runtime/\1.h"|p' $< > $@

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c $(BUILD)/gen/walkers.h
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -MD -MP -MT $@ -MF $(@:.o=.d) -c -o $(@:.o=.full.o) $<
	$(BPFTOOL) gen object $@ $(@:.o=.full.o)

$(BUILD)/gen/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name $*_bpf > $@
