#!/usr/bin/env bash
# The programs that check what is in deploy/: Prometheus, a Kubernetes API server, Compose, systemd and the NATS CLI.
set -euo pipefail

mkdir -p .tools/bin
command -v systemd-analyze >/dev/null || DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends systemd

# Unpacked, since installing the package would start a service.
if [ ! -x .tools/prometheus/usr/bin/promtool ]; then
  mkdir -p .tools/prometheus
  (cd .tools/prometheus && apt-get download 'prometheus=2.42.*' && dpkg --extract prometheus_*.deb . && rm prometheus_*.deb)
fi
ln -sf ../prometheus/usr/bin/{prometheus,promtool} .tools/bin/

[ -x .tools/deploy/bin/kube-apiserver ] ||
  micromamba create --quiet --yes --prefix "$PWD/.tools/deploy" --channel conda-forge \
    kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 docker-compose=5.5.1
ln -sf ../deploy/bin/{kube-apiserver,kubectl,etcd,docker-compose} .tools/bin/

[ -x .tools/bin/nats ] || GOBIN=$PWD/.tools/bin go install github.com/nats-io/natscli/nats@v0.5.0
