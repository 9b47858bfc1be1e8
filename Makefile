# `make` builds build/smolder and installs nothing. Other targets are in mk/, a file per subject.

VERSION := 0.1.0
BUILD ?= build
ARCH ?= $(shell uname -m)
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell PATH="$$PATH:/usr/sbin" command -v bpftool) bpftool)
PKG_CONFIG ?= pkg-config

# Checked before any job starts. The other goals install what they lack, and then come here.
ifeq ($(filter-out all unit install lint,$(MAKECMDGOALS)),)
$(shell CC='$(CC)' PKG_CONFIG='$(PKG_CONFIG)' mk/packages.sh check libraries build)
$(if $(filter 0,$(.SHELLSTATUS)),,$(error Nothing was built))
endif

MODULES := $(shell grep ^libraries mk/packages.txt | grep -o 'module:[^ >]*' | cut -d: -f2)
MODULE_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(MODULES) 2>/dev/null))
MODULE_LIBS := $(shell $(PKG_CONFIG) --libs $(MODULES) 2>/dev/null) -liberty -lm

# A user's compiler may know warnings that ours does not, so they are errors only in CI and lint.
WERROR ?= $(if $(filter true,$(CI)),1,0)
WARNINGS = -Wall -Wextra $(if $(filter 1,$(WERROR)),-Werror)
# GLib warns of anything newer than the oldest release that mk/packages.txt allows.
OLDEST_GLIB := GLIB_VERSION_$(subst .,_,$(shell sed -n 's/.*glib-2.0>=//p' mk/packages.txt))
GLIB_FLOOR := -DGLIB_VERSION_MIN_REQUIRED=$(OLDEST_GLIB) -DGLIB_VERSION_MAX_ALLOWED=$(OLDEST_GLIB) \
	-include userspace/base/glib_floor.h

CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2
ALL_CPPFLAGS = -D_GNU_SOURCE -DSMOLDER_VERSION='"$(VERSION)"' -Iuserspace -I. \
	-isystem $(BUILD)/gen $(MODULE_CFLAGS) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 $(WARNINGS) $(GLIB_FLOOR) -fstack-protector-strong -MD -MP $(CFLAGS)
ALL_LDFLAGS = -Wl,--as-needed -Wl,-z,relro,-z,now $(CROSS_LDFLAGS) $(LDFLAGS)
SANITIZE := -O1 -U_FORTIFY_SOURCE -fno-omit-frame-pointer \
	-fsanitize=address,undefined -fno-sanitize-recover=all

PROTOS := $(wildcard proto/*.proto)
SOURCES := $(filter-out userspace/jvmti/% userspace/preload/%,$(wildcard userspace/*/*.c userspace/*/*/*.c))
GENERATED := $(PROTOS:proto/%.proto=$(BUILD)/gen/%.pb-c.c)
OBJECTS = $(patsubst %.c,$(BUILD)/obj/%.o,$(SOURCES) $(filter %.c,$(GENERATED)))
SANITIZED = $(filter-out %/cli/main.o,$(OBJECTS:$(BUILD)/obj/%=$(BUILD)/asan/%))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/asan/%.o,$(wildcard tests/unit/support/*.c))

.PHONY: all generated unit clean
.DELETE_ON_ERROR:
.SECONDARY:
all: $(BUILD)/smolder

# A fragment may add to GENERATED, which is made before any C file is compiled.
include $(sort $(wildcard mk/*.mk))

generated: $(GENERATED)

$(BUILD)/smolder: $(OBJECTS)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(MODULE_LIBS)

$(BUILD)/obj/%.o: %.c | generated
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -c -o $@ $<

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: proto/%.proto
	@mkdir -p $(@D)
	protoc --proto_path=proto --c_out=$(@D) $<

unit: $(UNIT_TESTS) $(BUILD)/unit/write_history

$(BUILD)/asan/%.o: %.c | generated
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(SANITIZE) -c -o $@ $<

$(BUILD)/asan/libsmolder.a: $(SANITIZED) $(UNIT_SUPPORT)
	rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/unit/%: $(BUILD)/asan/tests/unit/%.o $(BUILD)/asan/libsmolder.a
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(SANITIZE) -o $@ $^ $(MODULE_LIBS)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj $(BUILD)/asan $(BUILD)/fuzz $(BUILD)/bpf -name '*.d' 2>/dev/null)
