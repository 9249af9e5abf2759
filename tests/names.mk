# One program, deployed in every way, for names.test.ts and deployments.test.ts.
shapes = $(eval $(call program,shapes-$1,tests/targets/Shapes,$2))
dependent = -p:RuntimeMajor=$1 -r linux-x64 --no-self-contained
precompiled := -p:PublishReadyToRun=true
single := -p:PublishSingleFile=true
trimmed := -p:PublishTrimmed=true

$(call shapes,dependent,$(call dependent,8))
$(call shapes,precompiled-8,$(call dependent,8) $(precompiled))
$(call shapes,precompiled-9,$(call dependent,9) $(precompiled))
$(call shapes,precompiled-10,$(call dependent,10) $(precompiled))
$(call shapes,contained-10,$(call contained,10))
$(call shapes,single-8,$(call contained,8) $(single))
$(call shapes,single-10,$(call contained,10) $(single) -p:DebugType=embedded)
$(call shapes,compressed-9,$(call contained,9) $(single) -p:EnableCompressionInSingleFile=true)
$(call shapes,trimmed-10,$(call contained,10) $(trimmed))
# Trimmed first, since compiling the whole framework would take minutes.
$(call shapes,composite-10,$(call contained,10) $(trimmed) $(precompiled) -p:PublishReadyToRunComposite=true)
$(call shapes,native-10,$(call contained,10) -p:PublishAot=true -p:StripSymbols=false)

$(eval $(call program,plugin-first,tests/targets/Plugin,-p:RuntimeMajor=8 -p:Edition=FIRST))
$(eval $(call program,plugin-other,tests/targets/Plugin,-p:RuntimeMajor=8 -p:Edition=OTHER))
$(eval $(call program,plugin-embedded,tests/targets/Plugin,-p:RuntimeMajor=8 -p:Edition=FIRST -p:DebugType=embedded))
$(eval $(call program,metadata-reader,tests/oracles/MetadataReader,))

programs: $(OUT)/runtimes/.published
$(OUT)/runtimes/.published: tests/targets/Runtimes/Runtimes.csproj
	@echo "laying out runtimes"
	@dotnet msbuild $< -restore -t:LayOut -v:quiet -p:ArtifactsPath=$(abspath build/msbuild/runtimes) -p:Into=$(abspath $(@D))
	@touch $@
