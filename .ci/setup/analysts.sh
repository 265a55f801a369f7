#!/usr/bin/env bash
# The analysts' tools, with which the tests read the archive. Spark also needs Java 17 or later.
set -euo pipefail

environment=$PWD/.tools/analysts
command -v java >/dev/null || apt-get install -y default-jre-headless
[ -x "$environment/bin/pip" ] || python3 -m venv "$environment"
"$environment/bin/pip" install --quiet --disable-pip-version-check --no-compile \
  duckdb==2.0.1 pyarrow==27.0.0 pyspark==4.3.0 pytz==2026.6 ruff==0.17.8 mypy==2.5.0

# A link would not do: Python finds its environment by the path that it was called by.
mkdir -p .tools/bin
printf '#!/bin/sh\nPYSPARK_PYTHON="%s" exec "%s" "$@"\n' "$environment/bin/python" "$environment/bin/python" >.tools/bin/analyst-python
chmod +x .tools/bin/analyst-python
