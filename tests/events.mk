$(eval $(call program,events-8,tests/targets/Events,$(call contained,8)))
$(eval $(call program,events-9,tests/targets/Events,$(call contained,9)))
$(eval $(call program,events-10,tests/targets/Events,))
programs: build/peers/dotnet-counters
