# The realistic service of tests/e2e/service.ts.
$(eval $(call program,store,tests/targets/Store/Store.Api,,tests/targets/Store))

# F#, whose own library is a package. The single file holds the runtime too.
bundled := -p:PublishSingleFile=true -p:EnableCompressionInSingleFile=true
$(eval $(call program,pantry,tests/targets/Pantry,))
$(eval $(call program,pantry-single,tests/targets/Pantry,-p:RuntimeMajor=9 -r linux-x64 --self-contained $(bundled)))
