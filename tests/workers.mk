$(eval $(call program,workers-6,tests/targets/Workers,$(call contained,6)))
$(eval $(call program,workers-from-8,tests/targets/Workers,$(call portable,8)))
