# The program with BPF code from the newest clang, which a guest test loads on the oldest kernel.

NEWEST_CLANG := $(shell awk '$$1 == "vm" && $$2 ~ /^clang-/ { print $$2 }' mk/packages.txt)
SKELETON_USERS := $(patsubst %.c,obj/%.o,$(shell grep -l '\.skel\.h"' $(SOURCES)))

$(BUILD)/newest-clang/smolder: $(BUILD)/smolder
	$(MAKE) BUILD=$(@D) CLANG=$(NEWEST_CLANG) WERROR=0 $(SKELETON_USERS:%=$(@D)/%)
	$(CC) $(ALL_LDFLAGS) -o $@ $(filter-out $(SKELETON_USERS:%=$(BUILD)/%),$(OBJECTS)) \
		$(SKELETON_USERS:%=$(@D)/%) $(MODULE_LIBS)
