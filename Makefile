# The front door. CMake does the building; scripts/setup installs what is missing.
JOBS := $(shell nproc)
export PATH := $(PATH):$(CURDIR)/build/dotnet
export DOTNET_CLI_TELEMETRY_OPTOUT := 1
export DOTNET_NOLOGO := 1
NODE_TEST := node --import tsx --test --test-concurrency=1 --test-reporter=spec
MAKEFLAGS += --no-print-directory

.PHONY: all arm64 packages-arm64 test-arm64 sanitized fuzzers programs test test-all stress fuzz install packages test-musl test-systemd test-load demo bench lint format clean

all:
	@scripts/setup build
	@cmake -S . -B build -G Ninja --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	@cmake --build build

sanitized:
	@scripts/setup build
	@cmake -S . -B build/sanitized -G Ninja --log-level=WARNING -DCLRLENS_SANITIZE=ON $(CMAKE_FLAGS) >/dev/null
	@cmake --build build/sanitized

# build/windows/clrlens.exe, cross-compiled. docs/windows.md has the details.
.PHONY: windows packages-linux packages-windows test-windows lint-windows
windows:
	@scripts/setup windows
	@scripts/fetch-sources
	@cmake -S . -B build/windows/x86 -G Ninja --log-level=WARNING -DCMAKE_TOOLCHAIN_FILE=cmake/windows-x86.cmake $(CMAKE_FLAGS) >/dev/null
	@cmake --build build/windows/x86
	@cmake -S . -B build/windows -G Ninja --log-level=WARNING -DCMAKE_TOOLCHAIN_FILE=cmake/windows-x64.cmake $(CMAKE_FLAGS) >/dev/null
	@cmake --build build/windows

# The man page comes from the help of this machine's own build.
arm64: all
	@scripts/setup arm64
	@scripts/fetch-arm64 build/arm64-libraries $(patsubst %,lib%-dev,deflate event jansson expat1 minizip pcre2 sodium stb) zlib1g-dev
	@cmake -S . -B build/arm64 -G Ninja --log-level=WARNING -DCMAKE_TOOLCHAIN_FILE=cmake/arm64-toolchain.cmake $(CMAKE_FLAGS) >/dev/null
	@cmake --build build/arm64

fuzzers:
	@scripts/setup test
	@cmake -S . -B build/fuzz -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=clang -DCLRLENS_SANITIZE=ON -DCLRLENS_FUZZ=ON >/dev/null
	@cmake --build build/fuzz --target fuzzers

# Everything that the tests run.
programs: all sanitized
	@scripts/setup test
	@cmake --build build --target test-programs
	@cmake --build build/sanitized --target test-programs
	@$(MAKE) -f tests/dotnet.mk

# `make test` runs these files of tests/e2e. They need no root, and must take under five minutes in
# all. Every other file, and so every new one, belongs to `make test-all`.
QUICK := cli damage docs etl etw_triggers export findings flow_calls flow_values format interface names report \
         report_events run stacks watch_ring watch_secrets

# These do not run again under the sanitizers. They test no C code, or repeat what other files do.
PLAIN_ONLY := agent_sanitized docs guides incidents leaks service stress_crash stress_harm \
              report_firefox report_navigation \
              stress_incidents stress_soak

# These take long there, so they run only with ONLY or with `make test-all SANITIZE=all`.
SLOW_SANITIZED := $(if $(ONLY)$(SANITIZE),,crash deployments events_bridges events_churn \
                  events_mishaps findings flow flow_calls flow_limits flow_mishaps interruptions \
                  naming own_code record report_causes report_figures report_page shares starting \
                  truth verdicts)

e2e = $(patsubst %,tests/e2e/%.test.ts,$1)
ALL_E2E := $(sort $(wildcard $(call e2e,$(ONLY)*)))
QUICK_E2E := $(if $(ONLY),$(ALL_E2E),$(call e2e,$(QUICK)))
OTHER_E2E := $(filter-out $(QUICK_E2E),$(ALL_E2E))
SANITIZED_E2E := $(filter-out $(call e2e,$(PLAIN_ONLY) $(SLOW_SANITIZED)),$(ALL_E2E))

# `make test ONLY=stacks` runs tests/e2e/stacks*.test.ts in place of the quick files.
test: programs
	$(if $(QUICK_E2E),,$(error No file of tests/e2e begins with $(ONLY)))
	cd build && ctest --output-on-failure
	cd build/sanitized && ctest --output-on-failure
	scripts/e2e build/clrlens $(QUICK_E2E)

# All that `make test` leaves out. It needs root. With ONLY, it is the sanitized run of those files.
test-all: programs fuzzers
	$(if $(ALL_E2E),,$(error No file of tests/e2e begins with $(ONLY)))
	$(if $(OTHER_E2E),scripts/e2e build/clrlens $(OTHER_E2E))
	$(if $(SANITIZED_E2E),scripts/e2e build/sanitized/clrlens $(SANITIZED_E2E))
	$(if $(ONLY),,$(NODE_TEST) tests/fuzz/fuzz.test.ts tests/install/packages.test.ts)

# Compares with TraceEvent on PerfView's test traces, which docs/etw.md says where to get.
.PHONY: test-samples
test-samples: all
	$(if $(SAMPLES),,$(error Name the folder of the traces, as in: make test-samples SAMPLES=DIR))
	@cmake --build build --target etl_events etw_replay
	SAMPLES=$(SAMPLES) $(NODE_TEST) tests/samples/samples.test.ts

# The long forms of what `make test-all` runs briefly. SEED=N varies their choices.
stress: programs
	STRESS=long scripts/e2e build/clrlens stress$(ONLY)

FUZZ_SECONDS ?= 600
fuzz: programs fuzzers
	FUZZ_SECONDS=$(FUZZ_SECONDS) $(NODE_TEST) tests/fuzz/fuzz.test.ts

PREFIX ?= /usr/local
install: all
	cmake --install build --prefix $(PREFIX)

packages: packages-linux packages-windows

packages-linux: all
	cd build && cpack

packages-windows: windows
	cd build/windows && cpack

# The same tests under Wine. It needs root. tests/windows/short and tests/windows/long list them.
test-windows: all packages-windows
	@scripts/setup demo
	@tests/windows/setup
	@cmake --build build/windows --target test-programs
	@cmake --build build/windows/x86 --target test-profilers
	@$(MAKE) -f tests/windows/programs.mk windows-$(if $(SHORT),short,long)
	tests/windows/with-wine node --import tsx tests/windows/run.ts short $(if $(SHORT),,long)

.PHONY: bench-windows
bench-windows: windows
	@tests/windows/setup
	@$(MAKE) -f tests/dotnet.mk peers build/windows/programs/scenarios-10/.published
	@$(MAKE) -f tests/windows/programs.mk windows-dac
	CLRLENS=$(CURDIR)/build/windows/clrlens.exe tests/windows/with-wine node --import tsx bench/windows/peers.ts
	CLRLENS=$(CURDIR)/build/windows/clrlens.exe tests/windows/with-wine node --import tsx bench/windows/dac.ts

# The same tests, on runtimes for musl. tests/musl/short and tests/musl/long list them.
test-musl: all
	@scripts/setup musl
	@cmake --build build --target test-programs
	@$(MAKE) -f tests/musl/programs.mk $(if $(SHORT),,all-programs)
	PATH=$(CURDIR)/build/musl/programs/bin:$$PATH CLRLENS_TEST_PLATFORM=musl scripts/e2e-list build/clrlens tests/musl/short $(if $(SHORT),,tests/musl/long)

packages-arm64: arm64
	cd build/arm64 && cpack

# The same in an emulated guest. tests/arm64/short and tests/arm64/long list them.
# The guest's parts are mostly downloads, and so are fetched while the compiler runs.
.PHONY: arm64-guest lint-arm64
test-arm64: all
	@scripts/setup arm64
	@scripts/setup arm64-guest
	@$(MAKE) -j2 arm64 arm64-guest
	@cmake --build build/arm64 --target deny $(if $(SHORT),,test-profilers)
	LISTS="short $(if $(SHORT),,long)" $(NODE_TEST) tests/arm64/arm64.test.ts

arm64-guest:
	@tests/arm64/setup
	@$(MAKE) -f tests/arm64/programs.mk $(if $(SHORT),,all-programs)

# These files include all the headers that only this build compiles.
lint-arm64: arm64
	@scripts/setup lint
	clang-tidy -p build/arm64 --quiet src/os/linux/tracer_child.c src/flow/tick_clock.c agent/guests/proxy.c

# The systemd units, in an emulated guest.
test-systemd: packages-linux
	@scripts/setup test
	@tests/guest/setup
	@$(MAKE) -f tests/dotnet.mk build/programs/scenarios-9/.published build/programs/legacy-6/.published
	$(NODE_TEST) tests/guest/systemd.test.ts

# The example manifests, against an API server from conda-forge. It needs micromamba.
.PHONY: test-kubernetes
test-kubernetes: all
	@[ -d build/kubernetes ] || micromamba create -y -q -p $(CURDIR)/build/kubernetes -c conda-forge \
	    kubernetes-server kubernetes-client etcd
	PATH=$(CURDIR)/build/kubernetes/bin:$$PATH $(NODE_TEST) tests/install/kubernetes.test.ts

# A saturated Kestrel, in the same guest.
test-load: programs
	@tests/guest/setup
	$(NODE_TEST) tests/guest/load.test.ts

demo: all
	@scripts/setup demo
	@$(MAKE) -f tests/dotnet.mk build/programs/demo/.published
	@mkdir -p build/demo
	build/clrlens record -o build/demo/orders.lens -- dotnet build/programs/demo/Orders.dll

# `make bench ONLY=stacks` runs bench/stacks.ts alone.
bench: programs
	@scripts/setup bench
	@$(MAKE) -f tests/dotnet.mk peers
	@for bench in bench/$(ONLY)*.ts; do echo; echo "== $$bench"; node --import tsx $$bench || exit; done

C_FILES = $(shell find common src agent include examples tests bench -name '*.[ch]' 2>/dev/null)

lint: all
	@scripts/setup lint
	@clang-format --dry-run --Werror $(C_FILES)
	@printf '%s\n' $(filter %.c,$(C_FILES)) | grep -v /windows/ | xargs -P $(JOBS) -n 4 clang-tidy -p build --quiet
	node scripts/check-includes.js
	npx tsc --strict
	npx eslint --max-warnings 0 .
	npx prettier --check --log-level warn .

# What only the Windows build compiles.
lint-windows: windows
	@scripts/setup lint
	@printf '%s\n' $(filter %.c,$(C_FILES)) | grep /windows/ | xargs -P $(JOBS) -n 4 clang-tidy -p build/windows --quiet

format:
	@scripts/setup lint
	@clang-format -i $(C_FILES)
	npx prettier --write --log-level warn .

clean:
	rm -rf build
