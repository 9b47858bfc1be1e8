# `make install` (with DESTDIR and PREFIX) and `make deb`.

PREFIX ?= /usr/local
DEBFULLNAME ?= The smolder authors
DEBEMAIL ?= smolder@example.org

.PHONY: installable install install-files uninstall deb
installable: all $(BUILD)/share/stamp

$(BUILD)/share/stamp: $(BUILD)/smolder $(wildcard deploy/help/*.py)
	python3 -B deploy/help/generate.py $< $(@D)
	@touch $@

install:
	+@$(give_back) $(MAKE) --no-print-directory install-files

install-files: to = $(DESTDIR)$(PREFIX)
install-files: installable
	install -Dt '$(to)/bin' $(BUILD)/smolder
	install -m644 -Dt '$(to)/lib/smolder' $(BUILD)/libsmolder-heap.so
	[ ! -e $(BUILD)/libsmolder-jvmti.so ] || \
		install -m644 -Dt '$(to)/lib/smolder' $(BUILD)/libsmolder-jvmti.so
	for file in $$(find $(BUILD)/share -mindepth 2 -type f -printf '%P\n'); do \
		install -m644 -D $(BUILD)/share/$$file '$(to)'/share/$$file || exit; \
	done
	for file in $$(find $(wildcard README.md docs) -type f); do \
		install -m644 -D $$file '$(to)'/share/doc/smolder/$$file || exit; \
	done
	sed 's|/usr/bin/smolder|$(PREFIX)/bin/smolder|' deploy/systemd/smolder.service \
		>$(BUILD)/smolder.service
	install -m644 -Dt '$(to)/lib/systemd/system' $(BUILD)/smolder.service
	[ -e '$(DESTDIR)/etc/smolder/agent.conf' ] || \
		install -m644 -Dt '$(DESTDIR)/etc/smolder' deploy/systemd/agent.conf

# The configuration and the agent's history are the user's, and stay.
uninstall: to = $(DESTDIR)$(PREFIX)
uninstall:
	cd '$(to)' && rm -rf bin/smolder lib/smolder lib/systemd/system/smolder.service \
		share/doc/smolder share/man/man1/smolder.1 share/man/man1/smolder-*.1 \
		share/bash-completion/completions/smolder share/zsh/site-functions/_smolder

deb: export MAINTAINER = $(DEBFULLNAME) <$(DEBEMAIL)>
deb:
	+@$(call provide,deb,installable) && deploy/debian/build.sh $(VERSION) $(BUILD)
