"""The DuckDB file of a run: its tables, and how it is created, written and read."""
