#!/usr/bin/env bash
# The linters of Go and shell.
set -euo pipefail

command -v shellcheck >/dev/null || apt-get install --yes --no-install-recommends shellcheck
[ -x .tools/golangci/bin/golangci-lint ] ||
  micromamba create --quiet --yes --prefix "$PWD/.tools/golangci" --channel conda-forge golangci-lint=2.12.2
ln -sf ../golangci/bin/golangci-lint .tools/bin/golangci-lint
