# `make` builds build/smolder and installs nothing. Other targets are in mk/, a file per subject.

VERSION := 0.1.0
BUILD ?= build
ARCH ?= $(shell uname -m)
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell PATH="$$PATH:/usr/sbin" command -v bpftool) bpftool)
PKG_CONFIG ?= pkg-config

MODULES := glib-2.0 libbpf libelf libdw libdebuginfod libprotobuf-c sqlite3 libzstd libevent \
	libevent_openssl libevent_pthreads openssl libcurl jansson zlib liblzma libcap libseccomp
MODULE_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(MODULES) 2>/dev/null))
MODULE_LIBS := $(shell $(PKG_CONFIG) --libs $(MODULES) 2>/dev/null) -liberty -lm

CFLAGS ?= -O2 -g
ALL_CPPFLAGS = -D_GNU_SOURCE -DSMOLDER_VERSION='"$(VERSION)"' -Iuserspace -I. \
	-isystem $(BUILD)/gen $(MODULE_CFLAGS) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -Wall -Wextra -Werror -fstack-protector-strong -MD -MP $(CFLAGS)
ALL_LDFLAGS = -Wl,--as-needed -Wl,-z,relro,-z,now $(LDFLAGS)
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

PROTOS := $(wildcard proto/*.proto)
SOURCES := $(filter-out userspace/jvmti/%,$(wildcard userspace/*/*.c userspace/*/*/*.c))
GENERATED := $(PROTOS:proto/%.proto=$(BUILD)/gen/%.pb-c.c)
OBJECTS = $(patsubst %.c,$(BUILD)/obj/%.o,$(SOURCES) $(filter %.c,$(GENERATED)))
SANITIZED = $(filter-out %/cli/main.o,$(OBJECTS:$(BUILD)/obj/%=$(BUILD)/asan/%))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/asan/%.o,$(wildcard tests/unit/support/*.c))

.PHONY: all unit clean
.DELETE_ON_ERROR:
.SECONDARY:
all: $(BUILD)/smolder

# A fragment may add to GENERATED, which is made before any C file is compiled.
include $(wildcard mk/*.mk)

$(BUILD)/smolder: $(OBJECTS)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(MODULE_LIBS)

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -c -o $@ $<

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: proto/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=proto --c_out=$(@D) $<

unit: $(UNIT_TESTS)

$(BUILD)/asan/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(SANITIZE) -c -o $@ $<

$(BUILD)/asan/libsmolder.a: $(SANITIZED) $(UNIT_SUPPORT)
	rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/unit/%: $(BUILD)/asan/tests/unit/%.o $(BUILD)/asan/libsmolder.a
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(SANITIZE) -o $@ $^ $(MODULE_LIBS)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj $(BUILD)/asan $(BUILD)/bpf -name '*.d' 2>/dev/null)
