# The JVMTI agent, which is built where there is a JDK: JAVA_HOME, or the one that javac is in.

JDK := $(or $(JAVA_HOME),$(patsubst %/bin/javac,%,$(realpath $(shell command -v javac))))
JNI_CPPFLAGS := -isystem $(JDK)/include -isystem $(JDK)/include/linux
JVMTI_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard userspace/jvmti/*.c))

ifneq ($(wildcard $(JDK)/include/jvmticmlr.h),)
all: $(BUILD)/libsmolder-jvmti.so
endif

$(JVMTI_OBJECTS): $(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(JNI_CPPFLAGS) $(ALL_CFLAGS) -fPIC -fvisibility=hidden -c -o $@ $<

$(BUILD)/libsmolder-jvmti.so: $(JVMTI_OBJECTS)
	$(CC) $(ALL_LDFLAGS) -shared -o $@ $^
