# Embeds the pages. The viewer's modules become one plain script, since a page opened from a file
# cannot import: they are joined in this order, without their import lines and `export` keywords.

VIEWER_MODULES := $(wildcard $(patsubst %,userspace/web/viewer/%.js,\
	dom units colours data model forest search selection values tree threads order rows \
	state analysis flame ruler lanes tracks columns table source filters details controls viewer))
WEB_FILES := $(filter-out userspace/web/viewer/%,$(wildcard \
	$(foreach type,html css js svg,userspace/web/*.$(type) userspace/web/*/*.$(type))))
GENERATED += $(BUILD)/gen/web_assets.inc

$(BUILD)/gen/viewer.js: $(VIEWER_MODULES) mk/web.mk
	@mkdir -p $(@D)
	{ echo 'var smolderViewer = (() => {"use strict";' && \
	  sed -e '/^import .*;$$/d' -e 's/^export //' $(VIEWER_MODULES) /dev/null && \
	  echo 'return {mount, offerOptions};})();'; } >$@

# The folders are listed so that adding or removing a file is noticed.
$(BUILD)/gen/web_assets.inc: $(BUILD)/gen/viewer.js $(WEB_FILES) $(sort $(dir $(WEB_FILES)))
	n=0; for file in $< $(WEB_FILES); do \
		path=$${file#userspace/web/}; n=$$((n + 1)); \
		echo "ASSET(web_asset_$$n, \"$${path#$(@D)/}\", \"$$file\")"; \
	done >$@

$(BUILD)/obj/userspace/web/assets.o $(BUILD)/asan/userspace/web/assets.o: \
	$(BUILD)/gen/web_assets.inc
