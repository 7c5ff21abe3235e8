.DEFAULT_GOAL := help
.PHONY: help build demo test test-quick lint bench bench-render

help: ## List the tasks
	@awk -F ':.*## ' '/^[a-z-]+:.*## /{printf "  make %-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/values-watcher
	CGO_ENABLED=0 go build -o bin/values-watcher ./cmd/values-watcher

demo: ## Watch a Stalled release recover, on loopback (KEEP=1 leaves the cluster up)
	@echo "Compiling the demo (minutes the first time)"
	@CGO_ENABLED=0 go build -o .cache/demo ./test/demo
	@.cache/demo $(if $(KEEP),-keep)

# The race detector is on for the packages that start goroutines, and for the program that the scenarios run.
CONCURRENT = ./cmd/... ./index/... ./internal/command/... ./metrics/... ./watcher/... ./test/repository

# The scenarios mostly wait, so more of them run at once than there are cores.
test: ## Run all tests (HELM_CONTROLLER=BINARY runs the scenarios on a real one)
	go test -race -count=1 $(TESTFLAGS) $(CONCURRENT)
	go build -race -ldflags=-w -o .cache/race/values-watcher ./cmd/values-watcher
	VALUES_WATCHER=$(CURDIR)/.cache/race/values-watcher go test -count=1 -p=3 -parallel=8 -timeout=30m $(TESTFLAGS) \
		./test/e2e $$(go list ./... | grep -vxF "$$(go list $(CONCURRENT))")

test-quick: ## Run the tests that need no cluster, in about a minute
	go test $(TESTFLAGS) $(CONCURRENT) ./internal/... ./test/manual ./test/monitoring ./test/style ./test/simulation

# The linter's cache holds paths, so two clones cannot share one.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.cache/lint
lint: export CGO_ENABLED = 0
lint: ## Run go vet and golangci-lint in every module, and actionlint on the workflows
	@linter=$$(tools/get golangci-lint) && for module in . $(sort $(dir $(wildcard tools/*/*.go))); do \
		echo "linting $$module" && (cd $$module && go vet ./... && "$$linter" run --config "$(CURDIR)/.golangci.yml" ./...) || exit; \
	done
	@linter=$$(tools/get actionlint) && "$$linter" .github/workflows/*.yaml

bench: ## Measure it (HELM_CONTROLLER, RELOADER and BASELINE name binaries that add columns)
	@CGO_ENABLED=0 go build -o .cache/bench ./test/bench
	@CGO_ENABLED=0 go build -tags controller -o .cache/controller ./cmd/values-watcher
	@.cache/bench -program $(CURDIR)/.cache/controller $(BENCHFLAGS)

bench-render: ## Measure diff --render beside helm template (BENCHFLAGS='-charts DIR' adds charts)
	@CGO_ENABLED=0 go build -o .cache/renderbench ./test/renderbench
	@.cache/renderbench $(BENCHFLAGS)

include deploy/deploy.mk
