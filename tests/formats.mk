$(eval $(call program,trace-reader,tests/oracles/TraceReader,))
$(eval $(call program,legacy-6,tests/targets/Legacy,$(call contained,6)))
$(eval $(call program,legacy-10,tests/targets/Legacy,))
