# Programs that only the integration tests and linters need are installed here by .ci/run.
export PATH := $(CURDIR)/.tools/bin:$(PATH)

NODES ?= 1
FUZZTIME ?= 10s

.PHONY: build run test integration fuzz lint bench cluster-up cluster-down

build:
	go build -o bin/viewtally ./cmd/viewtally

run: build
	bin/viewtally serve $(ARGS)

test:
	go test ./...

# One package at a time: several start clusters and browsers.
integration:
	go test -tags integration -count=1 -p 1 -timeout 60m \
		$$(git grep -l '^//go:build .*integration' -- '*_test.go' | xargs -n1 dirname | sort -u | sed 's|^|./|')

fuzz:
	git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) "./$$(dirname "$$file")" || exit; \
	done

lint:
	golangci-lint run ./...
	git ls-files '*.sh' .ci/run | xargs shellcheck
	for script in .ci/lint/*.sh; do bash "$$script" || exit; done

bench:
	go run ./bench $(ARGS)

cluster-up:
	NODES=$(NODES) deploy/local/cluster.sh up

cluster-down:
	deploy/local/cluster.sh down
