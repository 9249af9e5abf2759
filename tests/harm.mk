# The target of dumps.test.ts and interruptions.test.ts, for any build in tests/targets/Runtimes.
$(eval $(call program,harm,tests/targets/Harm,-p:RuntimeMajor=8 -p:RollForward=Major -r linux-x64 --no-self-contained))

# A single file runs createdump without an exec.
$(eval $(call program,harm-single,tests/targets/Harm,$(call contained,10) -p:PublishSingleFile=true))
programs: build/peers/dotnet-dump
