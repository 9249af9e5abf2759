# The target of tests/e2e/crash*.test.ts, for any build in tests/targets/Runtimes.
$(eval $(call program,crashes,tests/targets/Crashes,-p:RuntimeMajor=8 -p:RollForward=Major -r linux-x64 --no-self-contained))
