# Microsoft's own tools, which the tests and benchmarks compare clrlens with.
# `make -f tests/dotnet.mk peers` installs all four.
PEERS := build/peers
PEER_VERSION := 10.0.750501

.PHONY: peers
peers: $(PEERS)/dotnet-trace $(PEERS)/dotnet-stack $(PEERS)/dotnet-dump $(PEERS)/dotnet-gcdump
programs: $(PEERS)/dotnet-trace $(PEERS)/dotnet-coverage

# It carries the CLR Instrumentation Engine.
$(PEERS)/dotnet-coverage: PEER_VERSION := 18.12.0

$(PEERS)/dotnet-%:
	@echo "installing dotnet-$*"
	@dotnet tool install dotnet-$* --tool-path $(PEERS) --version $(PEER_VERSION) -v quiet >/dev/null
