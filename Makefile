VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
SHA256 = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

LINT_VERSION := 2.12.2
LINT_HOME := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sql-engines/golangci-lint-$(LINT_VERSION)
LINT := $(LINT_HOME)/bin/golangci-lint
RELEASE = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
DASHBOARD := internal/admin/dashboard

.PHONY: build dist run test compat faults fuzz lint demo bench

build:
	go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/gateway ./cmd/gateway

dist:
	mkdir -p '$(DIST)' && rm -f '$(DIST)'/gateway-* '$(DIST)/SHA256SUMS'
	for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; \
		GOOS=$$os GOARCH=$$arch $(RELEASE) -o '$(DIST)'/gateway-$$os-$$arch ./cmd/gateway || exit 1; \
	done
	cd '$(DIST)' && $(SHA256) gateway-* > SHA256SUMS

run: build
	bin/gateway $(ARGS)

# One package at a time: coordinators are JVMs, and two packages' worth would starve each other.
test:
	go run ./internal/testkit/lab/install
	GATEWAY_TEST_REAL=1 go test -race -count=1 -p 1 -timeout 40m $(TESTFLAGS) ./...
	GATEWAY_TEST_REAL=1 go test -C test/deploy -count=1 -timeout 20m $(TESTFLAGS) ./...

# Real clients against real engines. They mostly wait, so more run at once than there are cores.
compat:
	go run ./internal/testkit/lab/install
	GATEWAY_TEST_REAL=1 GATEWAY_TEST_COMPAT=1 go test -count=1 -parallel 7 -timeout 40m ./test/compat $(TESTFLAGS)

# The fault suite at length. An odd SEED speaks Trino, an even one Presto.
faults:
	go run ./internal/testkit/lab/install
	GATEWAY_TEST_REAL=1 GATEWAY_FAULTS_FOR=$(or $(FOR),10m) GATEWAY_FAULTS_SEED=$(or $(SEED),1) \
		go test -count=1 -v -timeout 0 -run EveryFault ./test/faults

# Each fuzz target in turn.
fuzz:
	git grep -o '^func Fuzz[A-Za-z0-9]*' -- '*_test.go' | while read -r file target; do \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(or $(FOR),2m) "./$${file%/*}" || exit 1; \
	done

lint: $(LINT) $(DASHBOARD)/node_modules/.package-lock.json
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "run gofmt -w on:" $$unformatted; exit 1; }
	go vet ./...
	$(LINT) run --allow-parallel-runners ./...
	cd test/deploy && go vet ./... && $(LINT) run --allow-parallel-runners ./...
	cd $(DASHBOARD) && npm run --silent lint
	for platform in $(PLATFORMS); do GOOS=$${platform%/*} GOARCH=$${platform#*/} go build ./... || exit 1; done
	GOOS=windows GOARCH=amd64 go build ./...

# `make bench BENCHFLAGS=-h` lists the flags.
bench:
	go run ./internal/testkit/lab/install
	$(RELEASE) -o bin/gateway ./cmd/gateway
	go run ./test/bench -gateway bin/gateway $(BENCHFLAGS)

demo:
	go run ./internal/testkit/lab/install
	go run ./test/demo

$(DASHBOARD)/node_modules/.package-lock.json: $(DASHBOARD)/package-lock.json
	cd $(DASHBOARD) && npm ci --ignore-scripts --no-audit --no-fund

$(LINT):
ifneq ($(shell command -v micromamba),)
	micromamba create -y -q -p $(LINT_HOME) -c conda-forge golangci-lint=$(LINT_VERSION)
else
	GOBIN=$(LINT_HOME)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
endif
