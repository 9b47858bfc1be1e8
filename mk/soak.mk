# The long run under churn; docs/testing.md describes it.

SOAK_MINUTES ?= 30

.PHONY: soak
soak:
	+@$(call provide,test,all) && $(PYTHON) -m soak $(SOAK_MINUTES)
