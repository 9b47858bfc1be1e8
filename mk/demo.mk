# `sudo make demo` profiles the compiler on some of smolder's own sources: many short processes,
# built without frame pointers.

.PHONY: demo demo-profile
demo:
	@[ "$$(id -u)" = 0 ] || { echo "Profiling needs root: sudo make demo" >&2; exit 1; }
	+@$(call provide,,all) && $(MAKE) -s demo-profile

demo-profile:
	@echo "Profiling $(CC) as it compiles userspace/format/"
	@$(BUILD)/smolder record -o profile.html -- \
		$(CC) $(ALL_CPPFLAGS) $(GLIB_FLOOR) -O2 -g -r -o $(BUILD)/demo.o userspace/format/*.c
	@printf '\nOpen the flame graph in a browser: file://%s\n' '$(CURDIR)/profile.html'
