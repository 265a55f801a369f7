#!/usr/bin/env bash
# Lints the Dockerfile and the alert rules. The tests in test/operations check the rest of deploy/.
set -euo pipefail

go -C deploy/dockerfile-check run . <deploy/Dockerfile
.tools/bin/promtool check rules --lint-fatal deploy/monitoring/alerts.yml
