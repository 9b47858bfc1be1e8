# `make portable` packs a program that needs only glibc 2.34, for this CPU or for ARCH.

PORTABLE := $(BUILD)/portable
# The rest is glibc's, is loaded from the host on first use, or serves a part of libdw that we skip.
STATIC_LIBS = $(filter-out -lm -ldl -lpthread -pthread -lbz2,$(shell $(PKG_CONFIG) --static --libs \
	$(filter-out libcurl libdebuginfod,$(MODULES)))) -liberty

.PHONY: portable portable-tarball
portable:
ifeq ($(ARCH),$(shell uname -m))
	+@$(call provide,portable,portable-tarball)
else
	+@$(MAKE) --no-print-directory cross CROSS_GOAL=portable-tarball
endif

# The tarball has this too, so that the program can be linked with other builds of its libraries.
$(PORTABLE)/smolder.o: $(BUILD)/smolder $(BUILD)/obj/deploy/portable/arc4random.o
	@mkdir -p $(@D)
	$(CC) -r -o $@ $(OBJECTS) $(filter %.o,$^)

$(PORTABLE)/smolder: $(PORTABLE)/smolder.o
	$(CC) $(ALL_LDFLAGS) -o $@ $< -Wl,-Map,$@.map \
		-Wl,-Bstatic,--start-group $(STATIC_LIBS) -Wl,--end-group,-Bdynamic -lm

portable-tarball: all $(PORTABLE)/smolder
	@CC='$(CC)' deploy/portable/pack.sh $(VERSION) $(ARCH) $(BUILD) $(PKG_CONFIG_SYSROOT_DIR)
