# Scenarios for any build in tests/targets/Runtimes. System.Threading.Lock needs 9 or later.
portable = -p:RuntimeMajor=$1 -p:RollForward=Major -r linux-x64 --no-self-contained

$(eval $(call program,scenarios-from-8,tests/targets/Scenarios,$(call portable,8)))
$(eval $(call program,scenarios-from-9,tests/targets/Scenarios,$(call portable,9)))
$(eval $(call program,allocator,tests/targets/Allocator,$(call portable,8)))
