# The heap sampler that commands are started with. It names no C library and no symbol version, so
# one file loads under any glibc and under musl. Before glibc 2.34, dlsym is in libdl.

PRELOAD_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard userspace/preload/*.c))
PRELOAD_CFLAGS = -std=gnu11 $(WARNINGS) -MD -MP $(CFLAGS) -O2 -fPIC -fvisibility=hidden \
	-fno-builtin -fno-stack-protector -fasynchronous-unwind-tables -U_FORTIFY_SOURCE \
	$(if $(findstring aarch64,$(shell $(CC) -dumpmachine)),-mno-outline-atomics)

all: $(BUILD)/libsmolder-heap.so

$(PRELOAD_OBJECTS): $(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -Iuserspace $(PRELOAD_CFLAGS) -c -o $@ $<

$(BUILD)/libsmolder-heap.so: $(PRELOAD_OBJECTS) userspace/preload/exports.ld
	$(CC) $(ALL_LDFLAGS) -fuse-ld=bfd -shared -nostdlib -o $@ $(PRELOAD_OBJECTS) \
		-Wl,-T,userspace/preload/exports.ld -Wl,--no-as-needed -l:libdl.so.2
