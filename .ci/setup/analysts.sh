#!/usr/bin/env bash
# The analysts' tools, with which the tests read the archive. Spark also needs Java 17 or later.
set -euo pipefail

environment=$PWD/.tools/analysts
command -v java >/dev/null || apt-get install -y default-jre-headless
[ -x "$environment/bin/pip" ] || python3 -m venv "$environment"
"$environment/bin/pip" install --quiet --disable-pip-version-check --no-compile \
  duckdb==2.0.1 pyarrow==27.0.0 pyspark==4.3.0 pytz==2026.6 ruff==0.17.8 mypy==2.5.0

# Links would not do: both programs find their environment by the path that they were called by.
wrap() {
  cat >".tools/bin/$1" <<SCRIPT
#!/bin/sh
PATH="$environment/bin:\$PATH" exec $2 "\$@"
SCRIPT
  chmod +x ".tools/bin/$1"
}
mkdir -p .tools/bin
wrap analyst-python python
wrap spark-submit spark-submit
