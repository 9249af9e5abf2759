# The target of tests/e2e/watch*.test.ts.
$(eval $(call program,incidents,tests/targets/Incidents,))
