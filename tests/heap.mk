# The target of tests/e2e/heap.test.ts, for any build in tests/targets/Runtimes, and its oracle.
$(eval $(call program,leaks,tests/targets/Leaks,-p:RuntimeMajor=8 -p:RollForward=Major))
$(eval $(call program,dac-heap,tests/oracles/DacHeap,))
