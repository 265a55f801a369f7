#!/usr/bin/env bash
# Installs the references that the benchmark measures beside viewtally.
set -euo pipefail

packages=(nginx libnginx-mod-http-lua lua-nginx-redis redis-server)
if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${packages[@]}"
fi
