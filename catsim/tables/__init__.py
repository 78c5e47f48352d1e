"""Tables going into DuckDB, and out of it to files."""
