# The target of tests/e2e/awaits.test.ts, for the latest patch of each runtime in tests/targets/Runtimes.
from_8 := -p:RuntimeMajor=8 -p:RollForward=Major
$(eval $(call program,awaits,tests/targets/Awaits/Awaits,$(from_8),tests/targets/Awaits))
$(eval $(call program,awaits-debug,tests/targets/Awaits/Awaits,$(from_8) -p:Optimize=false,tests/targets/Awaits))
