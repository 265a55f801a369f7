"""Run a JSON list of SQL scripts in one DuckDB session, and print each one's rows."""

import json
import sys

import duckdb

session = duckdb.connect()
results = [session.execute(script).fetchall() for script in json.load(sys.stdin)]
json.dump([[" ".join(map(str, row)) for row in rows] for rows in results], sys.stdout)
